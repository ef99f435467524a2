PYTHON ?= python3
BIN := .venv/bin
# Tests with wall-clock deadlines, which run one at a time.
TIMED := tests/drivers tests/record tests/tools/test_live.py tests/tools/test_live_page.py

# The tests keep their compiled kernels from run to run. A kernel's key covers all that it is made from.
test verify: export BLOCKRUN_CACHE ?= $(CURDIR)/.venv/kernels

.PHONY: arm-gcc bytecode demo test verify benchmark models figures screenshots

demo: .venv/installed
	$(BIN)/blockrun graphs/cbi_lift.yaml

test: .venv/installed-test bytecode
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright
	$(BIN)/pytest -n auto --dist worksteal --durations 10

# Results over many seeds, then the speed targets. Leave the machine idle while it runs.
verify: .venv/installed-verify arm-gcc bytecode
	$(BIN)/pytest -m verify -n auto --dist worksteal $(addprefix --ignore=,$(TIMED))
	$(BIN)/pytest -m verify $(TIMED)
	$(BIN)/pytest -o pythonpath=benchmarks benchmarks/test_rivals.py
	$(BIN)/python benchmarks/run.py

benchmark: .venv/installed-verify arm-gcc bytecode
	$(BIN)/python benchmarks/run.py

models: .venv/installed-verify
	$(BIN)/python graphs/learn/relearn.py
	rm -f graphs/maps/arms.yaml
	$(BIN)/blockrun graphs/imitation.yaml --rig kinematic --seed 1000 --save graphs/maps/arms.yaml

figures: .venv/installed-verify
	$(BIN)/python benchmarks/figures.py docs/images
	$(BIN)/python benchmarks/imitation_figures.py docs/images
	$(BIN)/python benchmarks/g1_figures.py docs/images

screenshots: .venv/installed-test
	$(BIN)/python benchmarks/screenshots.py docs/images
	$(BIN)/python benchmarks/live.py docs/images/live_lift.png

# As pip does for all but an editable install. Under PYTHONDONTWRITEBYTECODE each process would parse the source again.
bytecode: | $(BIN)/python
	$(BIN)/python -m compileall -q __init__.py blocks drivers runtime tools

# The compiler and C library with which exports are built for a Cortex-M.
ARM_PACKAGES := gcc-arm-none-eabi libnewlib-arm-none-eabi
arm-gcc:
	@test -f "$$(arm-none-eabi-gcc -print-file-name=libm.a 2>/dev/null)" \
	|| (apt-get update -qq && apt-get install -qq --yes --no-install-recommends $(ARM_PACKAGES)) \
	|| (echo "Put arm-none-eabi-gcc, with newlib, on the path. On Debian: sudo apt-get install $(ARM_PACKAGES)"; exit 1)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	touch .venv/installed $@

.venv/installed-verify: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[verify]'
	touch .venv/installed .venv/installed-test $@
