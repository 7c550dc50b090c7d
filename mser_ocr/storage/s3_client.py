"""Creates the botocore client for S3 or OSS, and translates its errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore import exceptions as boto
from botocore.config import Config

from mser_ocr.errors import UserError
from mser_ocr.settings import S3Settings
from mser_ocr.storage.base import FetchError, MissingBucketError

# Error codes that apply to every request of the run, and what to do about each.
_FATAL_CODES = {
    **dict.fromkeys(
        (
            *("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidSecurity"),
            *("InvalidSecurityToken", "AuthorizationHeaderMalformed", "UserDisable"),
        ),
        "check the access key, the region and the endpoint",
    ),
    **dict.fromkeys(
        ("ExpiredToken", "ExpiredTokenException", "SecurityTokenExpired", "TokenRefreshRequired"),
        "renew the session token",
    ),
    **dict.fromkeys(("RequestTimeTooSkewed", "RequestExpired"), "correct this machine's clock"),
    "PublicEndpointForbidden": "use the bucket's internal endpoint",
}
_FETCH_CODES = {
    "InvalidObjectState": "archived",
    "PreconditionFailed": "exists",
    "FileAlreadyExists": "exists",
    "ConditionalRequestConflict": "conflict",
}
_FETCH_CODES_BY_STATUS = {403: "access_denied", 404: "not_found"}
_OSS_VARIABLES = {
    "endpoint_url": "OSS_ENDPOINT",
    "aws_access_key_id": "OSS_ACCESS_KEY_ID",
    "aws_secret_access_key": "OSS_ACCESS_KEY_SECRET",
    "aws_session_token": "OSS_SESSION_TOKEN",
}


def create_client(settings: S3Settings, scheme: str) -> Any:
    """The client's PutObject never overwrites if it is called with `IfNoneMatch="*"`."""
    session = botocore.session.get_session()
    # No timestamp is used, and parsing them takes most of a listing's time.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
    config = Config(
        retries={"mode": "standard", "total_max_attempts": settings.attempts},
        connect_timeout=10,
        max_pool_connections=32,
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    variables = _OSS_VARIABLES if scheme == "oss" else {}
    options = {option: os.environ.get(name) or None for option, name in variables.items()}
    try:
        factory = boto3.Session(botocore_session=session)
        client = factory.client("s3", config=config, **options)
        host = urlsplit(client.meta.endpoint_url).hostname or ""
        if scheme == "oss" and host.endswith(".amazonaws.com"):
            raise UserError("oss:// needs OSS_ENDPOINT=https://s3.oss-REGION.aliyuncs.com")
        if settings.dialect == "oss" or host.endswith(".aliyuncs.com"):
            config = config.merge(Config(s3={"addressing_style": "virtual"}))
            client = factory.client("s3", config=config, **options)
            client.meta.events.register("before-sign.s3.PutObject", _use_oss_condition_header)
    except (boto.BotoCoreError, ValueError) as error:
        raise UserError(f"cannot configure the client for {scheme}://: {error}") from error
    return client


def _use_oss_condition_header(request: Any, **_: Any) -> None:
    if "If-None-Match" in request.headers:
        del request.headers["If-None-Match"]
        request.headers["x-oss-forbid-overwrite"] = "true"


@contextmanager
def translate_errors(uri: str) -> Iterator[None]:
    """Raise `FetchError` for a failure of one object, and `UserError` for one of the store."""
    try:
        yield
    except boto.ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if advice := _FATAL_CODES.get(code):
            message = f"the store refused the credentials for {uri} ({code}): {advice}"
            raise UserError(message) from error
        if code == "NoSuchBucket":
            raise MissingBucketError(f"the bucket {uri.split('/')[2]} does not exist") from error
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        fetch_code = _FETCH_CODES.get(code) or _FETCH_CODES_BY_STATUS.get(status, "fetch_failed")
        raise FetchError(fetch_code, f"{uri}: {error}") from error
    except (boto.HTTPClientError, boto.ConnectionError, boto.IncompleteReadError) as error:
        raise FetchError("fetch_failed", f"{uri}: {error}") from error
    except boto.ParamValidationError as error:
        raise FetchError("not_found", f"{uri} is not a valid object address") from error
    except boto.BotoCoreError as error:
        raise UserError(f"cannot use the store of {uri}: {error}") from error
