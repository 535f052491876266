FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -tags "$(cat hack/build-tags)" \
        -ldflags "-s -w -X main.version=${VERSION}" -o /image/holdfast ./cmd/holdfast \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
    && install -D -m 644 LICENSE /image/LICENSE \
    && install -d -m 1777 /image/tmp

# The runner of Terraform plans: docker build --target terraform. Modules may need git.
FROM alpine:3 AS terraform
RUN apk add --no-cache git
COPY --from=ghcr.io/opentofu/opentofu:1.11.5-minimal /usr/local/bin/tofu /usr/local/bin/tofu
COPY --from=build /image/holdfast /usr/local/bin/holdfast
USER 65532:65532
EXPOSE 8090
ENTRYPOINT ["holdfast"]
CMD ["runner"]

# No shell and no git: the binary needs neither.
FROM scratch
COPY --from=build /image/ /
# PATH lets `kubectl exec ... -- holdfast status` find the binary.
ENV PATH=/
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/holdfast"]
CMD ["run"]
