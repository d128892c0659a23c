"""Calling a language model by name. Every failure raises `Unavailable`, so none passes for an answer."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from asgiref.sync import async_to_sync
from django.conf import settings

from sealing import outside
from sealing.checks.values import Value
from sealing.refusals import Unavailable

if TYPE_CHECKING:
    from pydantic_ai.messages import UserContent
    from pydantic_ai.models import Model
    from pydantic_ai.usage import RunUsage

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Reasoning counts against the cap, and can take thousands of tokens before the first word of an answer. Providers
# refuse a cap above the model's own, which is 16,384 for several common ones.
TOKENS_PER_ANSWER = 16_000

# pydantic-ai would print a banner into a command's output, and ask its makers' server for updates.
os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")


class Usage(Value):
    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_microusd: int | None = None  # None where the model has no published price

    @classmethod
    def of(cls, counted: "RunUsage") -> "Usage":
        return cls(
            turns=counted.requests,
            input_tokens=counted.input_tokens,
            output_tokens=counted.output_tokens,
            cost_microusd=None if counted.cost is None else round(counted.cost * 1_000_000),
        )


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    usage: Usage


def configured() -> str:
    return settings.COUNTERFOIL_MODEL.strip()


def ask(
    name: str,
    *,
    instructions: str,
    prompt: "str | Sequence[UserContent]",
    output: type[T],
    timeout: timedelta = timedelta(seconds=60),
    max_tokens: int = TOKENS_PER_ANSWER,
) -> Answer[T]:
    """One question, answered as `str` or as a pydantic model. It calls out, so run it in no transaction."""
    from pydantic_ai import Agent
    from pydantic_ai.exceptions import OutputTokenLimitExceeded

    async def question(model: "Model") -> Answer[T]:
        agent: Any = Agent(model, instructions=instructions, output_type=output)
        result = await agent.run(prompt, model_settings={"max_tokens": max_tokens})
        if result.response.finish_reason == "length":  # pydantic-ai takes text that was cut off as the answer
            raise OutputTokenLimitExceeded("The answer was cut off.")
        return Answer(result.output, Usage.of(result.usage))

    return converse(name, question, timeout=timeout, max_tokens=max_tokens)


def probe(name: str, *, max_tokens: int = TOKENS_PER_ANSWER) -> str | None:
    """Why a model does not answer, or None if it does."""
    try:
        ask(name, instructions="Answer in one word.", prompt="Are you there?", output=str, max_tokens=max_tokens)
    except Unavailable as error:
        return str(error)
    return None


def converse(name: str, talk: Callable[["Model"], Awaitable[T]], *, timeout: timedelta, max_tokens: int) -> T:
    """What `talk` hands to `sync_to_async` runs in the caller's thread. `max_tokens` is only quoted in errors."""

    async def bounded() -> T:
        async with _model(name) as model, asyncio.timeout(timeout.total_seconds()):
            return await talk(model)

    try:
        with outside.waiting():
            return async_to_sync(bounded)()
    except TimeoutError:
        raise Unavailable(f"{name} did not finish within {timeout.total_seconds():g} seconds") from None
    except Exception as error:
        raise Unavailable(f"{name} {_why(error, max_tokens)}") from None


def _model(name: str) -> "Model":
    from pydantic_ai.models import infer_model

    # To pydantic-ai, `openai:` means the Responses API, which most servers that imitate OpenAI lack.
    if name.startswith("openai:") and os.environ.get("OPENAI_BASE_URL"):
        name = name.replace("openai:", "openai-chat:", 1)
    return infer_model(name)


def _why(error: Exception, max_tokens: int) -> str:
    """Never the provider's own message, which may quote the prompt or the key."""
    from pydantic_ai import exceptions

    match error:
        case exceptions.UsageLimitExceeded():
            return "used up its turns or tokens"
        case exceptions.ModelHTTPError(status_code=404 | 410):
            return f"is retired or unknown to its provider (HTTP {error.status_code})"
        case exceptions.ModelHTTPError(status_code=401 | 403):
            return f"did not accept the API key (HTTP {error.status_code})"
        case exceptions.ModelHTTPError():
            return f"is down or turned the request away (HTTP {error.status_code})"
        case exceptions.OutputTokenLimitExceeded():
            return f"reached the cap of {max_tokens:,} tokens an answer, reasoning included (model.tokens_per_answer)"
        case exceptions.UnexpectedModelBehavior():
            return "gave no usable answer"
        case exceptions.ModelAPIError():
            return "could not be reached"
        case exceptions.UserError() | ImportError():
            return f"is not set up: {error}"
    logger.error("a model's run broke with %s", type(error).__name__)
    return f"broke ({type(error).__name__})"
