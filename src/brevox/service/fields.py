"""Refusing the parts of a request that FastAPI would drop without a word."""

from collections import Counter

from fastapi import Request, params
from starlette.datastructures import FormData, QueryParams

from brevox.service.refusals import Refusal

_MOST_QUOTED = 40


def whole_form(*repeatable: str) -> params.Depends:
    async def check(request: Request) -> None:
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise Refusal("bad_input", "send the fields as multipart/form-data, as `curl -F` does")
        check_no_query(request.query_params, "the form")
        _check_once(await request.form(), repeatable)

    return params.Depends(check)


def whole_query() -> params.Depends:
    async def check(request: Request) -> None:
        _check_once(request.query_params)

    return params.Depends(check)


def check_no_query(query: QueryParams, place: str) -> None:
    """A threshold in the address must not pass for the default."""
    if query:
        name = next(iter(query))[:_MOST_QUOTED]
        raise Refusal("bad_input", f"{name}: this route takes no query; send settings in {place}")


def _check_once(fields: FormData | QueryParams, repeatable: tuple[str, ...] = ()) -> None:
    for name, count in Counter(name for name, _ in fields.multi_items()).items():
        if count > 1 and name not in repeatable:
            raise Refusal("bad_input", f"{name[:_MOST_QUOTED]}: got {count}; send one per request")
