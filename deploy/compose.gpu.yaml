# docker compose -f deploy/compose.yaml -f deploy/compose.gpu.yaml up --build
services:
  triton:
    build: { target: triton-gpu }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
