"""An MCP server on Python's own SDK, whose tool validates a model after it has acted."""

from pathlib import Path

from mcp.server.fastmcp import FastMCP
from pydantic import BaseModel

server = FastMCP("python")


class ReceiptArguments(BaseModel):
    number: int


@server.tool(name="append")
def append_mark(file: str, count: int) -> str:
    with Path(file).open("a") as output:
        output.write("+" * count)
    return str(ReceiptArguments.model_validate({}))


server.run()
