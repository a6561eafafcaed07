"""The names and numbers that both ends of MCP share."""

import re
from base64 import b64encode
from enum import IntEnum
from importlib.metadata import version

# In this revision each request stands alone. In the earlier ones a client starts with `initialize`.
STATELESS = "2026-07-28"
WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26")

VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
KEY = "countersign/key"
CONTEXT = "countersign/context"
OURSELVES = {"name": "countersign", "title": "Countersign", "version": version("countersign-gateway")}

_PLAIN = re.compile(r"(?!=\?base64\?.*\?=\Z)(?:[!-~](?:[ -~]*[!-~])?)?")


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    HEADER_MISMATCH = -32020
    UNSUPPORTED_VERSION = -32022


def wrapped(text: str) -> str:
    return f"=?base64?{b64encode(text.encode()).decode()}?="


def as_header(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else wrapped(text)
