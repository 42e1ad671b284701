BIN := .venv/bin

.PHONY: test pytest lint format setup requirements

test: lint pytest

# Reordering would leave the few slow tests of NNI for last, with one process idle.
# They compute nine tenths of the time, so on two cores a third process would gain little.
pytest: setup
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

setup:
	@sh scripts/setup.sh requirements-dev.txt

# Pins what .venv holds now. Upgrade there first, and run the tests after.
requirements:
	$(BIN)/python scripts/pin_requirements.py
