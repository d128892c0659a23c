"""The OpenAPI description: what all routes have in common."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "reviewapp.api.endpoint.Bearer"
    name = "bearer"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class Schema(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        if self.method == "POST" and getattr(self.view, "replays", False):
            return [OpenApiParameter("Idempotency-Key", str, OpenApiParameter.HEADER)]
        return []

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        from reviewapp.api.problems import MEDIA_TYPE, Problem

        problem = self._get_response_for_code(Problem, "400", [MEDIA_TYPE]) | {"description": "An RFC 9457 problem."}
        return super()._get_response_bodies(direction) | {"4XX": problem, "503": problem}
