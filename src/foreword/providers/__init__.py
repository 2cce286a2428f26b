"""The models' wire formats: reading each into stored messages, and writing a planned prompt in each."""

from foreword.providers.anthropic import Anthropic
from foreword.providers.base import Provider
from foreword.providers.openai_chat import OpenAIChat
from foreword.providers.openai_responses import OpenAIResponses

PROVIDERS: dict[str, Provider] = {
    each.format: each for each in (Anthropic(), OpenAIChat(), OpenAIResponses())
}
