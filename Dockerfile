FROM python:3.11-slim AS build
ARG EXTRAS="--extra openai"
WORKDIR /src

COPY requirements.lock ./
RUN python -m venv /opt/build \
 && sed -n '/^uv==/,/[^\\]$/p' requirements.lock > uv.txt \
 && /opt/build/bin/pip install --quiet --require-hashes --requirement uv.txt

# The lock file also holds the tests' packages. As a constraint, it gives versions and hashes to only those asked for.
COPY . .
RUN python -m venv --without-pip /opt/counterfoil \
 && export PATH=/opt/build/bin:$PATH UV_PYTHON=/opt/counterfoil UV_LINK_MODE=copy UV_COMPILE_BYTECODE=1 \
 && uv build --quiet --wheel --require-hashes --build-constraints requirements.lock \
 && uv pip install --quiet --require-hashes --constraints requirements.lock --requirements pyproject.toml $EXTRAS \
 && uv pip install --quiet --no-deps dist/*.whl

FROM python:3.11-slim
COPY --from=build /opt/counterfoil /opt/counterfoil
# A new volume takes its owner from this folder.
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/counterfoil /var/lib/counterfoil/keys
ENV PATH=/opt/counterfoil/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/var/lib/counterfoil \
    COUNTERFOIL_HOME=/var/lib/counterfoil
USER 10001:10001
WORKDIR /var/lib/counterfoil
EXPOSE 8000
ENTRYPOINT ["counterfoil"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
