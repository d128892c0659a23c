"""What every route shares: the bearer token, strict bodies, and idempotency."""

from typing import Annotated, Any, TypeVar

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter
from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from counterfoil.canonical import Json, admit, parse
from counterfoil.limits import MAX_NAME_CHARS, MAX_PAGE_SIZE, MAX_TEXT_CHARS
from reviewapp import wording
from reviewapp.api import problems, rates
from reviewapp.api.idempotency import Keyed
from sealing.refusals import Forbidden, Malformed, places
from sealing.runs import tokens
from sealing.workspaces.actors import Actor, Role

Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_CHARS)]
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT_CHARS)]
Model = TypeVar("Model", bound=BaseModel)
PAGING = [
    OpenApiParameter("cursor", str),
    OpenApiParameter("limit", {"type": "integer", "minimum": 1, "maximum": MAX_PAGE_SIZE}),
]


class Body(BaseModel):
    """No value is coerced, and an unknown field is an error: a misspelt `repeat_of` must not pass unnoticed."""

    model_config = ConfigDict(strict=True, extra="forbid")


class Bearer(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Actor, str]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer" or (actor := tokens.authenticate(secret.strip())) is None:
            raise exceptions.AuthenticationFailed
        return actor, secret.strip()

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class _AlwaysJson(DefaultContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class _Replay(Exception):
    pass


class Public(APIView):
    # A route that needs no token. A docstring here would be inherited, and would describe other routes in OpenAPI.
    content_negotiation_class = _AlwaysJson
    metadata_class = None

    def content(self) -> bytes:
        return self.request.body

    def document(self) -> Json:
        # From the bytes, because DRF's parser hides repeated keys and rounded numbers.
        return parse(self.content() or b"{}")

    def body(self, model: type[Model]) -> Model:
        document = self.document()
        if isinstance(document, dict):  # null means "not given", except for a reported read's output
            optional = {name for name, field in model.model_fields.items() if not field.is_required()} - {"output"}
            document = {name: value for name, value in document.items() if value is not None or name not in optional}
        return validated(model, document)

    def query(self, model: type[Model]) -> Model:
        return validated(model, admit({name: value for name, value in self.request.query_params.items() if value}))


class Endpoint(Public):
    authentication_classes = [Bearer]
    admits_observers = False
    replays = True
    rate_limited = True
    _keyed: Keyed | None = None

    @property
    def actor(self) -> Actor:
        return self.request.user  # type: ignore[return-value]

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if self.rate_limited:
            rates.admit(self.actor, str(request.auth))
        if Role.OBSERVER in self.actor.roles and not self.admits_observers:
            raise Forbidden("wrong_role", "An observer may only post observations and traces.")
        key = request.META.get("HTTP_IDEMPOTENCY_KEY")
        if key is not None and request.method == "POST" and self.replays:
            workspace, body = self.actor.workspace, self.content()
            keyed = Keyed(workspace=workspace, token=str(request.auth), key=key, path=request.path, body=body)
            if first := keyed.begin():
                raise _Replay(*first)
            self._keyed = keyed

    def handle_exception(self, exc: Exception) -> Response:
        if not isinstance(exc, _Replay):
            return super().handle_exception(exc)
        status, body = exc.args
        media_type = problems.MEDIA_TYPE if status >= 400 else None
        return Response(body, status=status, content_type=media_type, headers={"Idempotent-Replayed": "true"})

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Response:
        if self._keyed is not None:
            self._keyed.finish(response.status_code, response.data)
        return super().finalize_response(request, response, *args, **kwargs)


def validated(model: type[Model], document: Json) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise Malformed(places(error), words=wording.faults(error)) from None


def newest_first(request: Request, rows: QuerySet[Any], limit: int, **filters: object) -> tuple[list[Any], str | None]:
    """One page of the rows that match each filter that is set, and the next page's URL."""
    found = list(rows.filter(**{name: value for name, value in filters.items() if value}).order_by("-id")[: limit + 1])
    if len(found) <= limit:
        return found, None
    return found[:limit], replace_query_param(request.build_absolute_uri(), "cursor", found[limit - 1].id)


def answer(shape: BaseModel, status: int = 200) -> Response:
    return Response(shape.model_dump(mode="json"), status=status)
