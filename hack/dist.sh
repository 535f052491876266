#!/usr/bin/env bash
# Builds a static archive for each OS/ARCH into dist/, and their checksums.
#
#   hack/dist.sh VERSION OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
	echo "dist: $*" >&2
	exit 2
}

(($# >= 2)) || fail "name a version and a platform, as in: make dist VERSION=v1.0.0 PLATFORMS=linux/amd64"
version=$1
shift
[[ $version =~ ^[A-Za-z0-9][A-Za-z0-9._+-]*$ ]] || fail "the version '$version' cannot be part of a file name; write one like v1.0.0"
for platform; do
	[[ $platform =~ ^(linux|darwin)/[a-z0-9]+$ ]] || fail "'$platform' is not a platform; write one like linux/amd64 or darwin/arm64"
done

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist
rm -f dist/holdfast_*.tar.gz dist/checksums.txt

# GNU tar and the tar of macOS spell this differently. Without it, root would unpack files that a stranger's ID owns.
owner=(--uid 0 --gid 0)
if [[ $(tar --version) == *GNU* ]]; then
	owner=(--owner 0 --group 0)
fi
checksum=(shasum -a 256)
if type -P sha256sum >/dev/null; then
	checksum=(sha256sum)
fi

for platform; do
	name=holdfast_${version}_${platform/\//_}
	mkdir "$stage/$name"
	# GOFLAGS could bring in -race, which needs cgo. The linker drops DWARF, so compiling it is wasted time.
	GOFLAGS=-buildvcs=false CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
		go build -trimpath -tags "$(cat hack/build-tags)" -gcflags=all=-dwarf=false \
		-ldflags "-s -w -X main.version=$version" -o "$stage/$name/holdfast" ./cmd/holdfast
	cp -R LICENSE README.md holdfast.schema.json docs "$stage/$name"
	COPYFILE_DISABLE=1 tar "${owner[@]}" --numeric-owner -C "$stage" -czf "$stage/$name.tar.gz" "$name"
	mv "$stage/$name.tar.gz" dist
	(cd dist && "${checksum[@]}" "$name.tar.gz" >>checksums.txt)
	echo "dist/$name.tar.gz"
done
