"""Ten times the services cost at most twelve times the work. Calls are counted, since times vary."""

import cProfile
import pstats

import pytest

from tests.large import compose_services, deployments
from tests.support import commit, pathway


@pytest.mark.parametrize("make", [compose_services, deployments])
def test_the_work_grows_with_the_services(tmp_path, make):
    def calls(count):
        profile, project = cProfile.Profile(), commit(tmp_path / str(count), make(count))
        assert profile.runcall(pathway, project, "audit", "--no-record").status == 0
        return pstats.Stats(profile).total_calls

    calls(1)  # loads the rules
    assert calls(100) <= 12 * calls(10)
