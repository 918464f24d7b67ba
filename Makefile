# Each target sets up .venv on first use. Python 3.11 or newer is all that it needs.
.DEFAULT_GOAL := help
.PHONY: help report history lab findings public test notebooks docs drift bench lock clean

VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := $(VENV)/.ready
LAB := $(VENV)/.ready-lab
DEV := $(VENV)/.ready-dev
PYTHON ?= $(shell for p in python3 python python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)

# Values reach the recipes through the environment, unexpanded, so that any character may be in a path.
$(foreach name,SESSION REPO OUT NOTEBOOKS PARAMS FOLDER LAB_OPTIONS CODEX,$(eval override $(name) := $$(value $(name)))$(eval export $(name)))
given = $(if $(filter-out 0 no false,$($1)),$2)
PAGE := $${OUT:+--output "$$OUT"} --params "$$PARAMS" $(call given,KEEP,--keep-notebooks)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

# Only what the target needs is installed, with uv if it is on the PATH.
define install
	@test -n "$(PYTHON)" || { echo "ctxlab needs Python 3.11 or newer; name it with PYTHON=" >&2; exit 2; }
	@echo "Setting up $(VENV), which can take a minute or two." >&2
	@if command -v uv >/dev/null; then \
		{ test -x "$(BIN)/python" || "$(PYTHON)" -m venv --without-pip "$(VENV)"; } && \
		uv pip install --quiet --compile-bytecode --python "$(BIN)/python" --constraint constraints.txt --editable "$1"; \
	else \
		{ test -x "$(BIN)/pip" || "$(PYTHON)" -m venv "$(VENV)"; } && \
		"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable "$1"; \
	fi >&2
	@touch $(READY) $@
endef

$(READY): pyproject.toml constraints.txt
	$(call install,.)

$(LAB): pyproject.toml constraints.txt
	$(call install,.[stats])

$(DEV): pyproject.toml constraints.txt
	$(call install,.[dev])
	@touch $(LAB)

report: $(READY) ## Write a report: [SESSION=file|id|latest|folder|glob] [REDACT=1] [REPO=] [NOTEBOOKS="01 03"] [PARAMS="target=0.3"] [KEEP=1] [OUT=]
	@"$(BIN)/ctxlab" report $(PAGE) --notebooks "$$NOTEBOOKS" $${REPO:+--repo "$$REPO"} $(call given,REDACT,--redact) -- "$$SESSION"

history: $(READY) ## Write the report of all your sessions: [SESSION=folder|glob] [REDACT=1] [PARAMS="since=2026-06-01"] [OUT=]
	@"$(BIN)/ctxlab" history --report $(PAGE) $${REPO:+--repo "$$REPO"} $(call given,REDACT,--redact) -- "$$SESSION"

lab: $(LAB) ## Open working copies of the notebooks in JupyterLab: [SESSION=file|id|latest] [REPO=] [LAB_OPTIONS=]
	@"$(BIN)/ctxlab" lab $${REPO:+--repo "$$REPO"} --options="$$LAB_OPTIONS" -- "$$SESSION"

findings: $(READY) ## Remake the README's findings from data/public, and print them
	@mkdir -p reports
	@PATH="$(abspath $(BIN)):$$PATH" "$(BIN)/papermill" notebooks/13_other_people.ipynb reports/findings.ipynb --no-progress-bar --log-level ERROR --stdout-file reports/findings.txt
	@cat reports/findings.txt

public: $(READY) ## Rebuild data/public, with no text, from a folder of transcripts for each project: FOLDER=holds/those/folders
	"$(BIN)/ctxlab" export --redact --by-folder --output data/public -- "$${FOLDER:?name it}"/*/

test: $(DEV) ## Run ruff, mypy, pytest and nbval
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/pytest" -n auto --maxprocesses 8 --dist loadfile

notebooks: $(DEV) ## Run the notebooks on the samples, and store the outputs that nbval compares
	PATH="$(abspath $(BIN)):$$PATH" "$(BIN)/jupyter-nbconvert" --execute --inplace --ExecutePreprocessor.record_timing=False notebooks/*.ipynb

docs: $(READY) ## Generate docs/tables.md from ctxlab/tables/schema.py
	"$(BIN)/python" -m ctxlab.tables.dictionary docs/tables.md

drift: $(READY) ## List the record types in the installed Codex's schema that we do not handle: [CODEX=program]
	@"$(BIN)/python" tools/codex_schema.py -- "$${CODEX:-codex}"

bench: $(DEV) ## Measure speed and memory beside other tools: FOLDER=your/transcripts [PARAMS="--help"]
	@"$(BIN)/python" -m benchmarks.run $$PARAMS -- "$$FOLDER"

lock: ## Pin the newest dependencies in constraints.txt (needs uv)
	uv pip compile --quiet --upgrade --universal --python-version 3.11 --all-extras --no-header --no-annotate pyproject.toml -o constraints.txt

clean: ## Remove the environment
	rm -rf "$(VENV)"
