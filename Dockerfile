FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w" -o /ambit ./cmd/ambit

FROM scratch
# For a JWKS, NATS or a collector behind TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /ambit /usr/local/bin/ambit
COPY --chown=65532:65532 internal/cmd/demo/world /demo
USER 65532:65532
EXPOSE 7700 7701
ENTRYPOINT ["/usr/local/bin/ambit"]
