# docker build -f deploy/Dockerfile --target worker|triton|triton-gpu|trainer .

FROM python:3.12.12-slim-bookworm AS python
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

FROM python AS build
COPY . /opt/source
RUN pip wheel --no-deps --wheel-dir /opt/dist /opt/source \
 && cp /opt/source/requirements.lock /opt/dist/ \
 # Triton's Python backend crashes under numpy 2.
 && sed 's/^numpy==.*/numpy==1.26.4/' /opt/source/requirements.lock > /opt/dist/triton.lock \
 # Triton would take byte code in its repository for a new model, and its Python reads no variables.
 && echo 'import sys; sys.dont_write_bytecode = True' > /opt/dist/triton.pth


# For the CPU. NVIDIA's wheel holds the server and its Python backend, and none of CUDA's bulk.
FROM python AS triton
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 \
 && rm -rf /var/lib/apt/lists/*
RUN --mount=from=build,source=/opt/dist,target=/opt/dist \
    pip install -c /opt/dist/triton.lock /opt/dist/*.whl \
 && cp /opt/dist/triton.pth "$(python3 -c 'import site; print(site.getsitepackages()[0])')" \
 && pip install --no-deps --target /opt/nvidia nvidia-pytriton==0.7.0 \
 && ln -s /opt/nvidia/pytriton/tritonserver /opt/tritonserver \
 && cp /opt/tritonserver/python_backend_stubs/3.12/* /opt/tritonserver/backends/python/
COPY model_repo /opt/model_repo
COPY deploy/triton-probe.py /opt/triton-probe.py
ENV PATH=/opt/tritonserver/bin:$PATH HOME=/tmp
USER 10001:10001
EXPOSE 8000 8001 8002
ENTRYPOINT ["tritonserver"]
CMD ["--model-repository=/opt/model_repo"]


FROM nvcr.io/nvidia/tritonserver:25.10-py3 AS triton-gpu
ENV PIP_NO_CACHE_DIR=1 PIP_BREAK_SYSTEM_PACKAGES=1
# pip cannot uninstall the base's Ubuntu packages, so ours go in front of them.
RUN --mount=from=build,source=/opt/dist,target=/opt/dist \
    pip install --ignore-installed -c /opt/dist/triton.lock "$(ls /opt/dist/*.whl)[gpu]" \
 && cp /opt/dist/triton.pth "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
COPY model_repo /opt/model_repo
COPY deploy/triton-probe.py /opt/triton-probe.py
# torch names its cache folder after the user, who has no passwd entry.
ENV HOME=/tmp USER=modstream
# Without this, Triton would serve on the CPU if it found no GPU, or too old a driver.
ENV MODSTREAM_DEVICE=cuda:0
USER 10001:10001
EXPOSE 8000 8001 8002
ENTRYPOINT ["tritonserver"]
CMD ["--model-repository=/opt/model_repo"]


FROM python AS trainer
# On a GPU, `distill` compiles kernels.
RUN apt-get update && apt-get install -y --no-install-recommends g++ \
 && rm -rf /var/lib/apt/lists/*
RUN --mount=from=build,source=/opt/dist,target=/opt/dist \
    pip install -c /opt/dist/requirements.lock "$(ls /opt/dist/*.whl)[train]"
ENV HOME=/tmp USER=modstream NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Where GKE mounts the driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 PATH=$PATH:/usr/local/nvidia/bin
USER 10001:10001
ENTRYPOINT ["modstream-train"]
CMD ["--help"]


# Also the HTTP service and the console: pass `serve` or `review`.
# py-rattler is only for `modstream stack`.
FROM python AS worker
RUN --mount=from=build,source=/opt/dist,target=/opt/dist \
    pip install -c /opt/dist/requirements.lock "$(ls /opt/dist/*.whl)[registry]" \
 && pip uninstall --yes py-rattler
# A new volume for the console's database takes its owner from this folder.
RUN install -d -o 10001 -g 10001 /var/lib/review
ENV HOME=/tmp MODSTREAM_METRICS__HOST=0.0.0.0
USER 10001:10001
EXPOSE 8080 8090 9464
ENTRYPOINT ["modstream"]
CMD ["run"]
