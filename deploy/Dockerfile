# From the repository's root: docker build -f deploy/Dockerfile -t ferry:local .
FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /ferry ./cmd/ferry

FROM alpine:3.22
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/ferry
COPY --from=build /ferry /usr/local/bin/ferry
USER 10001:10001
# A container is reached from outside, so it starts only when given users and a cluster secret.
ENV FERRY_DATA=/var/lib/ferry \
    FERRY_LISTEN=0.0.0.0:61616 \
    FERRY_CLUSTER=0.0.0.0:7616 \
    FERRY_ADMIN=0.0.0.0:8161
VOLUME /var/lib/ferry
EXPOSE 61616 7616 8161
HEALTHCHECK --interval=5s --timeout=3s --start-period=1m CMD ["wget", "-qO-", "http://127.0.0.1:8161/readyz"]
ENTRYPOINT ["ferry"]
CMD ["serve"]
