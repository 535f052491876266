#!/usr/bin/env bash
# Installs the programs that the tests, the demo and the linter need.
#
#   hack/tools.sh [PROGRAM...]   install these, or all of them
#   hack/tools.sh --dir          print the folder that they go to
#
# Each comes from the first of: a fitting version in KUBEBUILDER_ASSETS or on
# PATH, conda-forge, its makers' release. etcd is built from its Go module, and
# moto's release is a Python package.
set -euo pipefail

kubernetes_version=1.34.3
lint_version=2.12.2
helm_version=4.2.0
tofu_version=1.11.5
local_provider_version=2.9.0
kubernetes_provider_version=3.1.0
sops_version=3.13.1
vault_version=1.21.4
moto_version=5.1.22
gitea_version=1.25.5
kubernetes_releases=${HOLDFAST_KUBERNETES_RELEASES:-https://dl.k8s.io/release}
github=${HOLDFAST_GITHUB_RELEASES:-https://github.com}
helm_releases=${HOLDFAST_HELM_RELEASES:-https://get.helm.sh}
provider_releases=${HOLDFAST_PROVIDER_RELEASES:-https://releases.hashicorp.com}

# The same folder as Go's os.UserCacheDir, where the test bed looks.
case $(uname -s) in
Darwin) os=darwin cache=$HOME/Library/Caches ;;
*) os=linux cache=${XDG_CACHE_HOME:-$HOME/.cache} ;;
esac
case $(uname -m) in
x86_64) arch=amd64 ;;
aarch64) arch=arm64 ;;
*) arch=$(uname -m) ;;
esac
tools=${HOLDFAST_TOOLS:-$cache/holdfast/tools}
[[ $tools == /* ]] || tools=$PWD/$tools
bin=$tools/bin
hack=$(cd "$(dirname "$0")" && pwd)

say() { echo "tools: $*" >&2; }
fail() {
	say "$@"
	exit 1
}

# fits PROGRAM FILE: is FILE a version of PROGRAM that the tests can use?
fits() {
	[[ -f $2 && -x $2 ]] || return 1
	case $1 in
	kubectl) [[ $("$2" version --client 2>/dev/null) =~ Client\ Version:\ v${kubernetes_version%.*}\.[0-9]+[[:space:]] ]] ;;
	kube-*) [[ $("$2" --version 2>/dev/null) == *" v${kubernetes_version%.*}."* ]] ;;
	# Streaming watches fail on etcd 3.4.
	etcd) [[ $("$2" --version 2>/dev/null) =~ Version:\ 3\.[6-9]\. ]] ;;
	golangci-lint) [[ $("$2" version 2>/dev/null) =~ version\ v?${lint_version%.*}\. ]] ;;
	helm) [[ $("$2" version --short 2>/dev/null) == v4.* ]] ;;
	*) return 1 ;;
	esac
}

from_this_machine() {
	local file
	while IFS= read -r file; do
		if [[ $file == /* && ! $file -ef $bin/$1 ]] && fits "$1" "$file"; then
			say "using $file"
			ln -sf "$file" "$bin/$1"
			return
		fi
	done < <(
		echo "${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS/$1}"
		type -aP "$1"
	)
	return 1
}

from_conda_forge() {
	local conda package prefix file
	conda=$(type -P micromamba || type -P conda) || return 1
	case $1 in
	kubectl) package=kubernetes-client=$kubernetes_version ;;
	kube-*) package=kubernetes-server=$kubernetes_version ;;
	helm) package=kubernetes-helm=$version ;;
	tofu) package=opentofu=$version ;;
	sops) package=go-sops=$version ;;
	moto_server) package=moto=$version ;;
	*) package=$1=$version ;;
	esac
	prefix=$tools/conda/${package/=/-}
	# The package's version is trusted: its golangci-lint reports none.
	if [[ ! -f $prefix/installed ]]; then
		say "installing $package from conda-forge"
		rm -rf "$prefix"
		"$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package" >&2 || return 1
		touch "$prefix/installed"
	fi
	for file in "$prefix/bin/$1" "$prefix"/plugins/*/*/*/*/*/"$1"_v*; do
		[[ -x $file ]] && ln -sf "$file" "$bin/$1" && return
	done
	return 1
}

download() {
	type -P curl >/dev/null || fail "downloading $1 needs curl: install curl or micromamba"
	curl --fail --silent --show-error --location --proto-redir =https --retry 3 --output "$2" "$1" ||
		fail "cannot download $1: check the network, or put the program on PATH"
}

# verify FILE SHA256
verify() {
	local sum
	if type -P sha256sum >/dev/null; then sum=$(sha256sum <"$1"); else sum=$(shasum -a 256 <"$1"); fi
	[[ ${sum%% *} == "$2" ]] || fail "${1##*/} does not match its published checksum: try again"
}

from_release() {
	local folder file sums unpacked=$scratch/$1.d
	case $1 in
	golangci-lint)
		folder=$github/golangci/golangci-lint/releases/download/v$version
		file=$1-$version-$os-$arch.tar.gz sums=$1-$version-checksums.txt
		;;
	helm) folder=$helm_releases file=helm-v$version-$os-$arch.tar.gz sums=$file.sha256sum ;;
	tofu)
		folder=$github/opentofu/opentofu/releases/download/v$version
		file=tofu_${version}_${os}_$arch.tar.gz sums=tofu_${version}_SHA256SUMS
		;;
	sops) folder=$github/getsops/sops/releases/download/v$version file=sops-v$version.$os.$arch sums=sops-v$version.checksums.txt ;;
	gitea)
		folder=$github/go-gitea/gitea/releases/download/v$version
		file=gitea-$version-${os/darwin/darwin-10.12}-$arch sums=$file.sha256
		;;
	terraform-provider-* | vault) folder=$provider_releases/$1/$version file=$1_${version}_${os}_$arch.zip sums=$1_${version}_SHA256SUMS ;;
	*)
		[[ $os == linux || $1 == kubectl ]] ||
			fail "Kubernetes publishes $1 for Linux only: install micromamba, or put a build of v$version on PATH"
		folder=$kubernetes_releases/v$version/bin/$os/$arch file=$1 sums=$1.sha256
		;;
	esac
	say "downloading $1"
	download "$folder/$file" "$scratch/$file"
	download "$folder/$sums" "$scratch/sums"
	verify "$scratch/$file" "$(awk -v file="$file" 'NF == 1 || $2 == file {print $1}' "$scratch/sums")"
	mkdir "$unpacked"
	case $file in
	*.tar.gz) tar -xzf "$scratch/$file" -C "$unpacked" ;;
	*.zip) unzip -q "$scratch/$file" -d "$unpacked" || fail "unpacking $file needs unzip: install unzip or micromamba" ;;
	*) mv "$scratch/$file" "$unpacked/$1" ;;
	esac
	file=$(find "$unpacked" -type f \( -name "$1" -o -name "$1_v*" \) | head -n 1)
	chmod +x "$file"
	mv -f "$file" "$bin/$1"
}

moto_from_pip() {
	local prefix=$tools/moto-$version
	say "installing moto with pip"
	python3 -m venv --clear "$prefix" >&2 || fail "installing moto needs Python with venv: install python3-venv or micromamba"
	"$prefix/bin/pip" install --quiet "moto==$version" flask flask-cors >&2
	ln -sf "$prefix/bin/moto_server" "$bin/moto_server"
}

build_etcd() {
	say "building etcd, which takes a minute or two"
	(cd "$hack/etcd" && GOWORK=off GOFLAGS= go build -gcflags=all=-dwarf=false -ldflags=-w -o "$scratch/etcd" .)
	mv -f "$scratch/etcd" "$bin/etcd"
}

if [[ ${1:-} == --dir ]]; then
	echo "$bin"
	exit
fi
(($#)) || set -- kube-apiserver kube-controller-manager kubectl etcd golangci-lint \
	helm sops vault moto_server gitea tofu terraform-provider-local terraform-provider-kubernetes

mkdir -p "$bin"
scratch=$(mktemp -d "$tools/scratch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

for program; do
	case $program in
	kube-apiserver | kube-controller-manager | kubectl) version=$kubernetes_version ;;
	golangci-lint) version=$lint_version ;;
	helm) version=$helm_version ;;
	tofu) version=$tofu_version ;;
	sops) version=$sops_version ;;
	vault) version=$vault_version ;;
	moto_server) version=$moto_version ;;
	gitea) version=$gitea_version ;;
	terraform-provider-local) version=$local_provider_version ;;
	terraform-provider-kubernetes) version=$kubernetes_provider_version ;;
	etcd) version=$(grep -o 'etcd/server/v3 v[0-9.]*' "$hack/etcd/go.mod") ;;
	*) fail "$program is not one of the programs that this script installs" ;;
	esac
	# The stamp saves starting each program to ask for its version.
	stamp=$tools/$program.version
	if [[ -x $bin/$program && -f $stamp && $(<"$stamp") == "$version" ]]; then
		continue
	fi
	if from_this_machine "$program"; then
		:
	elif [[ $program == etcd ]]; then
		build_etcd
	elif from_conda_forge "$program"; then
		:
	elif [[ $program == moto_server ]]; then
		moto_from_pip
	else
		from_release "$program"
	fi
	echo "$version" >"$stamp"
done
