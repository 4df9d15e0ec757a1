# Serves the search page on this machine's port 8420, beside an indexer that follows a folder of photos.
#   export DEIXIS_PHOTOS=/path/to/photos DEIXIS_TOKEN=$(openssl rand -hex 24)
#   docker compose -f deploy/compose.yaml up --build --detach
name: deixis

x-container: &container
  image: deixis:cpu
  pull_policy: never # the image is built here, and one of that name elsewhere is a stranger's
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - type: bind
      source: ${DEIXIS_PHOTOS:?set it to the absolute path of the folder of photos}
      target: /photos
      read_only: true
      bind: { create_host_path: false }
    # A named volume is a local disk even under Docker Desktop, where a bind mount is not.
    - { type: volume, source: index, target: /index }

services:
  indexer:
    <<: *container
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [deixis, index, /photos, --watch]
    shm_size: 1gb # for Ray's object store
    healthcheck: # the server can start once the index exists, and shows photos as they are added
      test: [CMD, test, -e, /index/store.lmdb]
      interval: 10s
      start_period: 10m

  server:
    <<: *container
    command: [deixis, serve, --host, 0.0.0.0, --port, "8420"]
    environment:
      DEIXIS_TOKEN: ${DEIXIS_TOKEN:?set it to a secret of 16 characters or more}
    ports: ["127.0.0.1:8420:8420"]
    depends_on:
      indexer: { condition: service_healthy }

volumes:
  index:
