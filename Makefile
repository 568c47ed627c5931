# Every target sets up what it needs: a virtual environment with the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
PEER := .tools/peer/bin/jsonschema

.PHONY: demo test quick lint bench generate picture pin clean

demo: $(READY)
	@PATH="$$(cd $(BIN) && pwd):$$PATH" sh examples/demo.sh

# The floor for coverage holds only for the whole suite, which is a run without ARGS.
# The tests are compiled beforehand, or each worker would do that under coverage.
test: lint
	rm -rf .coverage
	@$(BIN)/python -m compileall -q agentcfg
	@PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --collect-only $(ARGS) > /dev/null 2>&1 || true
	$(BIN)/coverage run -m pytest -n auto --dist worksteal $(ARGS)
	@$(BIN)/coverage combine --quiet
	@$(BIN)/coverage report > .coverage/report.txt $(if $(ARGS),--fail-under=0); status=$$?; \
	  sed -n '/^TOTAL/,$$p' .coverage/report.txt; echo "What is not covered: .coverage/report.txt"; exit $$status

# The tests from sources to risks, which need no other program.
QUICK := $(addprefix tests/,model compose schema rules compiler reach diff render yamledit)
quick: $(READY)
	$(BIN)/python -m pytest -n auto --quiet $(or $(ARGS),$(QUICK))

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/agentcfg schema --out schemas --check

bench: $(READY) $(PEER)
	$(BIN)/python -m benchmarks.run $(ARGS)

generate: $(READY)
	$(BIN)/agentcfg schema --out schemas
	$(BIN)/agentcfg explain --format markdown > docs/reference/rules.md
	$(BIN)/python -m scripts.field_reference

# Apart from `generate`, since each run has its own time and commit.
picture: $(READY)
	$(BIN)/python -m scripts.tour_picture

pin:
	rm -rf $(VENV)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

clean:
	rm -rf $(VENV) .tools

# The benchmark's peer has an environment of its own, since Python's jsonschema installs a script of the same name.
$(PEER):
	$(PYTHON) -m venv .tools/peer
	.tools/peer/bin/python -m pip install --quiet sourcemeta-jsonschema==17.3.0

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "agentcfg needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@$(BIN)/python -m compileall -q agentcfg
	@touch $@
