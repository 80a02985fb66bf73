FROM python:3.14-slim

# bubblewrap is the sandbox, PDF reports need the fonts, and the embedded model needs libgomp.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap fonts-noto-cjk fonts-noto-core libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY . /tmp/source
RUN pip install --no-cache-dir "/tmp/source[cluster,mcp]" && rm -rf /tmp/source

# The volume is also the home folder, so that downloaded models outlive a container.
RUN useradd --uid 1000 --home-dir /data --no-create-home babyagi && install -d -o babyagi -g babyagi /data
USER babyagi
WORKDIR /data
VOLUME /data
EXPOSE 8420
ENTRYPOINT ["babyagi"]
