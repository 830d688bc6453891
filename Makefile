# `make demo` and `make test` need only Python 3.11 or later; they install the rest.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.lock

.PHONY: demo test lint test-slow test-gpu browser lock

demo: .venv/.base
	$(BIN)/modstream classify examples/comments.txt --policy examples/policy.toml --output table

test: .venv/.dev browser
	$(BIN)/pytest $(PYTEST_ARGS)

test-slow: .venv/.dev
	$(BIN)/pytest -m slow $(PYTEST_ARGS)

# Needs an NVIDIA GPU: see docs/gpu.md.
test-gpu: .venv/.dev
	$(BIN)/pytest tests/gpu/checks.py --services=local -rP $(PYTEST_ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Keeps the pins that still fit. `make lock UV_ARGS=--upgrade` moves them all.
lock: .venv/.dev
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" -o requirements.lock $(UV_ARGS)

# The pages are tested in Chromium: the system's, else Debian's as root, else Playwright's.
browser: .venv/.dev
	@command -v chromium || command -v chromium-browser || command -v google-chrome || \
	if [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release; then \
		apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium; \
	else $(BIN)/playwright install chromium; fi

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"modstream needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing modstream into .venv"
	@$(INSTALL) -e .
	@touch $@

.venv/.dev: pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing modstream, the trainer and the test tools into .venv (several GB, for torch)"
	@$(INSTALL) -e '.[train,dev]'
	@touch $@ .venv/.base
