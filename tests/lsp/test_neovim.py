"""The server in a real Neovim, with the settings that the manual gives."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.manual import blocks
from tests.support.workspace import REPO

SESSION = """
vim.lsp.config('agentcfg', {capabilities = {general = {positionEncodings = {arg[1]}}}})
vim.cmd('filetype on | edit agents/new.yaml')
local function wait(what, condition) assert(vim.wait(30000, condition), what) end
local function text() return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), '\\n') end

wait('no finding', function() return #vim.diagnostic.get(0) > 0 end)
local found, before = vim.diagnostic.get(0)[1], text()
local seen = {
  encoding = vim.lsp.get_clients()[1].offset_encoding,
  marked = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})[1],
}
vim.api.nvim_win_set_cursor(0, {found.lnum + 1, found.col})
vim.lsp.buf.code_action({apply = true})
wait('no fix', function() return text() ~= before and #vim.diagnostic.get(0) == 0 end)
seen.fixed = text()

vim.lsp.buf.rename('common')
wait('no rename', function() return text() ~= seen.fixed end)
vim.cmd('silent wall')
vim.lsp.buf.definition()
wait('no definition', function() return vim.fn.expand('%:h:t') == 'templates' end)
seen.definition = vim.api.nvim_get_current_line()

vim.cmd('edit templates/unended.yaml')
wait('not attached', function() return #vim.lsp.get_clients({bufnr = 0}) > 0 end)
vim.lsp.buf.format({timeout_ms = 30000})
vim.cmd('silent write')
io.stdout:write(vim.json.encode(seen))
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_neovim_shows_a_finding_fixes_it_and_renames(ws, tmp_path, encoding):
    if not (nvim := shutil.which("nvim")):
        pytest.skip("nvim is not on the PATH")
    ws.copy_example()
    agent = ws.write("agents/new.yaml", "{name: é😀, id: new, description: d, extends: [baselin]}\n")
    unended = ws.write("templates/unended.yaml", b"kind:   Template\nid: unended")
    [settings] = [
        text for language, _, text in blocks(REPO / "docs/reference/editors.md") if language == "lua"
    ]
    (tmp_path / "session.lua").write_text(settings + SESSION, "utf-8")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env |= {f"XDG_{name}_HOME": str(tmp_path) for name in ("STATE", "CACHE", "DATA")}
    command = [nvim, "--headless", "--clean", "-n", "-l", tmp_path / "session.lua", encoding]
    result = subprocess.run(
        command, cwd=ws.root, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == {
        "encoding": encoding,
        "marked": "baselin",
        "fixed": "{name: é😀, id: new, description: d, extends: [baseline]}",
        "definition": "id: common",
    }
    assert agent.read_text("utf-8") == "{name: é😀, id: new, description: d, extends: [common]}\n"
    assert unended.read_bytes() == b"kind: Template\nid: unended\n"
    assert ws.findings() == []
