# docs/install.md says how to use this. Its variables go in deploy/.env.
name: parksight
services:
  parksight:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    ports:
      - "8000:8000"
    env_file: .env
    environment:
      PARKSIGHT_TOKEN: ${PARKSIGHT_TOKEN:?put a long random PARKSIGHT_TOKEN in deploy/.env}
      TZ: ${TZ:?put the site's time zone in deploy/.env, such as TZ=Europe/Prague}
    volumes:
      - site:/site
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    logging:
      driver: local
volumes:
  site:
