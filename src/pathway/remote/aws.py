"""An AWS account, and the names of its parameters and secrets."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError

from pathway.engine.outside import Kept
from pathway.model.errors import PathwayError
from pathway.remote.answers import INTERVAL, MOST_PAGES, Answer
from pathway.remote.errors import Rejected, Transient, patiently

Json = dict[str, Any]


class Account:
    def __init__(self, region: str = "") -> None:
        # The `aws` command takes AWS_REGION first, and boto3 does not read it.
        self._named_region = region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        try:
            self.session = boto3.Session(region_name=self._named_region or None)
        except exceptions.BotoCoreError as error:
            raise PathwayError(f"{error}. Check AWS_PROFILE.") from error
        self.region: str = self.session.region_name or ""
        self._clients: dict[tuple[str, str], Any] = {}

    def client(self, api: str, region: str = "") -> Any:
        if (api, region) not in self._clients:
            # botocore would repeat a request whose answer was lost, and these have no idempotency token.
            config = Config(retries={"total_max_attempts": 1}, connect_timeout=10, read_timeout=20)
            self._clients[api, region] = self.session.client(api, region or None, config=config)
        return self._clients[api, region]

    def ask(self, api: str, operation: str, region: str = "", /, **parameters: Any) -> Json:
        try:
            answer: Json = getattr(self.client(api, region), operation)(**parameters)
        except exceptions.ClientError as error:
            code, http_status = (
                error.response["Error"].get("Code", ""),
                error.response["ResponseMetadata"].get("HTTPStatusCode", 0),
            )
            if http_status == 429 or http_status >= 500 or "Throttl" in code or code == "UpdateInProgressException":
                raise Transient(f"AWS answered {code or http_status}") from error
            raise Rejected(
                f"{code}: {error.response['Error'].get('Message', '')}", 404 if "NotFound" in code else http_status
            ) from error
        except (exceptions.ConnectionError, exceptions.HTTPClientError, ResponseParserError) as error:
            raise Transient(f"AWS does not answer ({type(error).__name__})") from error
        except exceptions.BotoCoreError as error:
            raise Rejected(str(error)) from error
        return answer

    def has_for_task(self, kept: Kept) -> Answer:
        """ECS looks for a bare name in the task's own region, which need not be this profile's."""
        answer = self.has(kept.name, kept.scope)
        if answer.exists is not False or kept.name.startswith("arn:"):
            return answer
        if not kept.scope and not self._named_region:
            return Answer(None, f"it is not in {answer.detail}, but the task may run elsewhere; set AWS_REGION")
        if kept.scope and self._named_region not in (None, "", kept.scope) and self.has(kept.name).exists:
            return Answer(None, f"it is in {self.region}, but not in {kept.scope}, which the task definition names")
        return answer

    def has(self, source: str, region: str = "") -> Answer:
        """Whether what a task definition's `valueFrom` names exists. Neither call can return a value."""
        _, _, api, region, owner, *rest = (
            source.split(":") if source.count(":") >= 5 else ("", "", "ssm", region, "", source)
        )
        place = f"{'Secrets Manager' if api == 'secretsmanager' else 'Parameter Store'} in {region or self.region}"
        try:
            if api == "secretsmanager":
                arn = ":".join(source.split(":")[:7])
                exists = "DeletedDate" not in patiently(
                    partial(self.ask, api, "describe_secret", region, SecretId=arn), INTERVAL
                )
            else:
                exists = self._has_parameter(rest[0].removeprefix("parameter" * bool(owner)).partition(":")[0], region)
                if (
                    not exists
                    and owner
                    and owner != patiently(partial(self.ask, "sts", "get_caller_identity", region), INTERVAL)["Account"]
                ):
                    return Answer(None, "it belongs to another account than these credentials")
        except Rejected as error:
            action = "secretsmanager:DescribeSecret" if api == "secretsmanager" else "ssm:DescribeParameters"
            if error.status != 404:
                return Answer(None, f"{place} cannot be asked ({error}); that needs {action}")
            exists = False
        return Answer(exists, place, "make it, or correct its name")

    def _has_parameter(self, name: str, region: str) -> bool:
        # An ARN has a slash before a name that has none of its own.
        names = list(dict.fromkeys([name, name[1:] if name.rfind("/") == 0 else name]))
        request: Json = {"ParameterFilters": [{"Key": "Name", "Option": "Equals", "Values": names}]}
        for _ in range(MOST_PAGES):  # a page may be empty and still have a next
            page = patiently(partial(self.ask, "ssm", "describe_parameters", region, **request), INTERVAL)
            if page["Parameters"] or not page.get("NextToken"):
                return bool(page["Parameters"])
            request["NextToken"] = page["NextToken"]
        raise Rejected("it has too many pages")
