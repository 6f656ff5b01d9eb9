"""`audit --base`."""

from tests.support import audited, commit, files_of, fixture, git, pathway, write


def test_a_new_line_breaks_an_untouched_file(tmp_path):
    project = write(fixture("founding-healthy", tmp_path), {".dockerignore": "*.html\n"})
    assert pathway(project, "audit", "--base", "main").status == 1
    assert git(project, "status", "--porcelain") == "M .dockerignore"


def test_old_breaks_survive_renames_and_moved_lines(tmp_path):
    project, files = fixture("founding", tmp_path), files_of("founding")
    git(project, "switch", "-qc", "topic")
    git(project, "mv", "src/config.ts", "src/settings.ts")
    commit(
        project,
        {
            "src/main.ts": files["src/main.ts"].replace("config", "settings"),
            "Dockerfile": "# moved\n\n" + files["Dockerfile"],
        },
    )
    run = pathway(project, "audit", "--base", "main")
    assert (run.status, "Already broken in main" in run.out) == (0, True)
    assert (
        sum(row["in_base"] for row in audited(project, "--base", "main")["pathway"] if row["verdict"] == "broken") == 3
    )


def test_it_compares_with_the_merge_base(tmp_path):
    project = fixture("founding", tmp_path)
    git(project, "branch", "topic")
    commit(project, files_of("founding-healthy"))
    git(project, "switch", "-q", "topic")
    assert pathway(project, "audit", "--base", "main").status == 0


def test_only_a_new_note_is_annotated(tmp_path):
    project = fixture("founding-healthy", tmp_path)
    commit(project, {"src/main.ts": "if (import.meta.env.VITE_OLD) run();\n"})
    write(project, {"src/main.ts": "if (import.meta.env.VITE_OLD || import.meta.env.VITE_NEW) run();\n"})
    run = pathway(project, "audit", "--base", "main", "--format", "github")
    (notice,) = (line for line in run.out.split("\n") if line.startswith("::"))
    assert (run.status, notice.startswith("::notice file=src/main.ts,line=1,"), "VITE_NEW" in notice) == (0, True, True)


def test_a_shallow_clone_is_told_what_to_do(tmp_path):
    origin = commit(fixture("founding", tmp_path))
    git(tmp_path, "clone", "-q", "--depth=1", origin.as_uri(), "shallow")
    run = pathway(tmp_path / "shallow", "audit", "--base", "HEAD~1")
    assert (run.status, "fetch-depth: 0" in run.err) == (2, True)
