"""An MCP server on stdio that behaves as the JSON file in its first argument says.

`pages` are its lists of tools, `stderr` is printed at the start, and `$NAME` in either is a variable's value.
`fault` is a way to go wrong. With `pids`, it starts a child, and writes both process ids to that file.
`child` has further arguments for starting that.
A call is answered with its own parameters, and its tool is added to the file `calls`.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from string import Template

script = json.loads(Template(Path(sys.argv[1]).read_text()).safe_substitute(os.environ))
fault, pages = script.get("fault"), script.get("pages", [[]])
print(script.get("stderr", ""), file=sys.stderr, flush=True)
print("Starting up, on the wrong stream.", flush=True)
if "pids" in script:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # for the child too
    child = subprocess.Popen(["sleep", "300"], stdin=subprocess.DEVNULL, **script.get("child", {}))
    Path(script["pids"]).write_text(f"{os.getpid()} {child.pid}\n")
if fault == "exit":
    sys.exit(3)
if fault == "silent":
    time.sleep(300)
while fault in ("endless-line", "endless-lines"):
    print("x" * 2**16, end="" if fault == "endless-line" else "\n")

for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params") or {}
    if method == "tools/call" and "calls" in script:
        with Path(script["calls"]).open("a") as calls:
            print(params["name"], file=calls)
    if method == "initialize":
        version = "1999-01-01" if fault == "version" else params["protocolVersion"]
        offered = {} if fault == "no-tools" else {"tools": {}}
        about = {"name": "double", "version": "1"}
        answer = {"result": {"protocolVersion": version, "capabilities": offered, "serverInfo": about}}
    elif fault in ("error", "no-tools"):
        answer = {
            "error": {"code": -32603 if fault == "error" else -32601, "message": script.get("stderr", "")}
        }
    elif fault == "no-message":
        answer = {"result": []}
    elif method == "tools/list":
        number = len(params["cursor"]) + 1 if "cursor" in params else 0  # so the first cursor is empty
        more = {"nextCursor": "+" * number} if number + 1 < len(pages) or fault == "endless-pages" else {}
        answer = {"result": {"tools": pages[number % len(pages)], **more}}
    elif fault == "exit-on-call" and method == "tools/call":
        sys.exit(4)
    elif "result" in script:
        answer = {"result": script["result"]}
    else:
        answer = {"result": {"content": [{"type": "text", "text": json.dumps(params)}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
