"""A small MCP server with sample data: `python3 servers/samples.py tickets`, or billing, docs or logs.

It speaks over stdin and stdout, needs only Python's standard library, and forgets all changes when it ends.
With `--upgraded` after its name, the tickets service has one more tool, as a server's next release might.
"""

import inspect
import json
import sys

TICKETS = {
    7: {"id": 7, "status": "open", "subject": "Charged twice in May", "account": "acme"},
    8: {"id": 8, "status": "open", "subject": "The export fails with error 402", "account": "globex"},
}
INVOICES = {"2041": {"id": "2041", "account": "acme", "amount": "49.00 EUR", "times_charged": 2}}
PLANS = {"acme": "team", "globex": "starter"}
PAGES = {
    "errors": "Error 402 means that a payment is overdue.",
    "refunds": "A double charge is refunded within five working days.",
}
LOGS = ["09:14 export refused for globex: error 402", "09:20 payment for acme sent twice"]
SERVICES = {"tickets": {}, "billing": {}, "docs": {}, "logs": {}}


def tool(service, *, read_only=True):
    """Offer a function as a tool. Its docstring is the description, and its parameters are the schema."""

    def add(function):
        parameters = inspect.signature(function).parameters
        types = {int: "integer", str: "string"}
        properties = {name: {"type": types[each.annotation]} for name, each in parameters.items()}
        listing = {
            "name": function.__name__,
            "description": function.__doc__,
            "inputSchema": {"type": "object", "properties": properties, "required": list(parameters)},
            "annotations": {"readOnlyHint": read_only, "openWorldHint": False},
        }
        SERVICES[service][function.__name__] = function, listing
        return function

    return add


@tool("tickets")
def get_ticket(id: int):
    """Read one support ticket."""
    return TICKETS[id]


@tool("tickets")
def search_tickets(query: str):
    """Find the tickets whose subject holds a text."""
    return [ticket for ticket in TICKETS.values() if query.lower() in ticket["subject"].lower()]


@tool("tickets", read_only=False)
def close_ticket(id: int):
    """Close a support ticket."""
    TICKETS[id]["status"] = "closed"
    return TICKETS[id]


def delete_ticket(id: int):
    """Delete a support ticket for good."""
    return TICKETS.pop(id)


@tool("billing")
def get_invoice(id: str):
    """Read one invoice."""
    return INVOICES[id]


@tool("billing")
def get_subscription(account: str):
    """Say which plan an account has."""
    return {"account": account, "plan": PLANS[account]}


@tool("billing", read_only=False)
def change_plan(account: str, plan: str):
    """Move an account to another plan."""
    before, PLANS[account] = PLANS[account], plan
    return {"account": account, "plan": plan, "before": before}


@tool("docs")
def search(query: str):
    """Find the names of the help pages that hold a text."""
    return [name for name, text in PAGES.items() if query.lower() in text.lower()]


@tool("docs")
def read_page(name: str):
    """Read one help page."""
    return PAGES[name]


@tool("logs")
def query(text: str):
    """Find the log lines that hold a text."""
    return [line for line in LOGS if text.lower() in line.lower()]


def call(tools, name, arguments):
    try:
        text, failed = json.dumps(tools[name][0](**arguments)), False
    except KeyError as error:
        text, failed = f"There is no {error}.", True
    except (TypeError, AttributeError):
        text, failed = "The arguments do not fit the tool's schema.", True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def answer(service, method, params):
    tools = SERVICES[service]
    if method == "initialize":
        about = {"name": service, "version": "1"}
        return {
            "result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}
        }
    if method == "tools/list":
        return {"result": {"tools": [listing for _, listing in tools.values()]}}
    if method == "tools/call":
        return {"result": call(tools, params.get("name"), params.get("arguments") or {})}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "No such method."}}


def main():
    if sys.argv[2:] == ["--upgraded"]:
        tool("tickets", read_only=False)(delete_ticket)
    elif len(sys.argv) != 2 or sys.argv[1] not in SERVICES:
        sys.exit(f"Name one service: {', '.join(SERVICES)}.")
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request and "method" in request:
            reply = answer(sys.argv[1], request["method"], request.get("params") or {})
            sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}) + "\n")
            sys.stdout.flush()


if __name__ == "__main__":
    main()
