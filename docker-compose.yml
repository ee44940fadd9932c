# echo "POSTGRES_PASSWORD=$(openssl rand -hex 16)" > .env
# docker compose up --build --scale worker=4 --detach
# docker compose exec api rxrule keys create me --role admin
name: rxrule

x-rxrule: &rxrule
  build: .
  init: true
  restart: unless-stopped
  # Any setting may go there, such as TZ, RXRULE_CORES and those for CDS Hooks.
  env_file: .env
  environment:
    RXRULE_DATABASE_URL: postgresql://rxrule@database/rxrule
    # Apart from the URL, so that the password needs no escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password and put it in .env}
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: rxrule
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rxrule]
      interval: 2s
      retries: 30

  api:
    <<: *rxrule
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *rxrule
    command: [worker]
    # The image's check asks the API. GET /health counts the live workers.
    healthcheck:
      disable: true

volumes:
  database:
