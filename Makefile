BIN := .venv/bin
DEMO := demo-output

.PHONY: install demo test lint archive

install: .venv/installed

.venv/installed: pyproject.toml .python-version
	@scripts/create_venv.sh $(PYTHON)
	$(BIN)/pip install --quiet --editable '.[dev]'
	@# A test uses the model inside it. Its OpenCV dependency would replace the headless build.
	$(BIN)/pip install --quiet --no-deps 'rapidocr==3.10.*'
	touch $@

demo: install
	rm -rf $(DEMO)
	$(BIN)/mser-ocr nightly examples/listings.csv $(DEMO)
	$(BIN)/mser-ocr sql $(DEMO) "SELECT parse_filename(uri) AS image, text, confidence FROM lines WHERE text LIKE '%最%' ORDER BY image"
	$(BIN)/mser-ocr sql $(DEMO) "SELECT listing_id, level, category, text, context FROM hits WHERE level != 'exempt' ORDER BY ALL"
	@echo "To work through these hits in a browser: $(BIN)/mser-ocr review $(DEMO)"

test: install
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# The package with its weights and libraries, for spark-submit --archives.
archive: install
	rm -rf build/packages
	$(BIN)/pip install --quiet --target build/packages .
	rm -rf build/packages/pyspark* build/packages/py4j*
	mkdir -p dist
	@# Spark refuses an archive with an entry for "." itself.
	cd build/packages && tar -cf ../../dist/mser-ocr.tar *
