FROM python:3.15-slim

ENV PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR=/var/cache/rxrule
RUN useradd --uid 10001 --create-home rxrule && install -d -o rxrule /data "$NUMBA_CACHE_DIR"

# pip compiles the bytecode. The pins are constraints, so the test tools among them are left out.
COPY pyproject.toml requirements.txt README.md LICENSE /source/
COPY app /source/app
COPY migrations /source/migrations
RUN pip install --no-cache-dir --only-binary :all: --constraint /source/requirements.txt /source

USER rxrule
WORKDIR /data
RUN rxrule compile

VOLUME /data
EXPOSE 8000
# The long start period is for a processor unlike the builder's, on which the kernels are compiled again.
HEALTHCHECK --interval=10s --timeout=5s --start-period=180s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health', timeout=4)"]
ENTRYPOINT ["rxrule"]
CMD ["serve", "--host", "0.0.0.0"]
