"""The inspector's static files. They hold no data, so they need no key; the page asks for one."""

from importlib.resources import files

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from foreword.errors import NotFound

TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
POLICY = [
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors")),
    "require-trusted-types-for 'script'",  # the browser refuses innerHTML and its kin
]
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_FILES = {file.name: file for file in (files("foreword.api") / "inspector").iterdir()}

router = APIRouter(include_in_schema=False)


@router.get("/")
def home() -> Response:
    return RedirectResponse("inspector")


@router.get("/inspector")
def page() -> Response:
    return asset("index.html")


@router.get("/inspector/{name}")
def asset(name: str) -> Response:
    if name not in _FILES:
        raise NotFound("the inspector has no such file")
    return Response(_FILES[name].read_bytes(), headers=HEADERS, media_type=TYPES[name.rpartition(".")[2]])
