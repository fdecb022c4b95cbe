#!/bin/bash
# fetch-kernel.sh FOLDER
#
# Leaves the lab's kernel in FOLDER: `kernel`, and under `modules/` what the guest loads, numbered
# in the order of loading. It unpacks a package and installs nothing, so it needs no root.
set -euo pipefail
folder=$1
PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C
wanted=(virtio_pci virtio_console crc32_generic rdma_rxe rdma_ucm veth bridge bonding sch_tbf
  sch_netem)

fail() {
  echo "$*" >&2
  exit 1
}

need() {
  command -v "$1" >/dev/null || fail "'$1' is missing; install the package $2"
}

# Soft-RoCE before Linux 6.12 can hang the whole guest under a collapse.
kernel_package() {
  local meta
  for meta in linux-image-6.12-amd64 linux-image-amd64; do
    apt-cache depends "$meta" 2>/dev/null || true
  done | sed -n 's/.*Depends: \(linux-image-6\.12\.[^ ]*\)$/\1/p' | sed -n 1p
}

download() {
  local package
  need apt-get "apt, or set LURCHER_LAB_KERNEL to a linux-image-6.12 .deb file from Debian"
  package=$(kernel_package)
  [ -n "$package" ] || fail "apt knows no linux-image-6.12-amd64; run 'apt-get update', or set" \
    "LURCHER_LAB_KERNEL to a linux-image-6.12 .deb file from Debian"
  apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package" ||
    fail "cannot download $package; run 'apt-get update' and check the network"
  mv ./*.deb kernel.deb
}

copy_modules() {
  local number=10 module
  depmod -b unpacked "$1"
  modprobe -C /dev/null -d unpacked -S "$1" --show-depends -a "${wanted[@]}" |
    sed -n 's|^insmod .*/unpacked/\(lib/modules/[^ ]*\) *$|\1|p' | awk '!seen[$0]++' >order
  while read -r module; do
    number=$((number + 1))
    xz -dcf "unpacked/$module" >"ready/modules/$number-$(basename "$module" .xz)"
  done <order
}

need dpkg-deb dpkg
need flock util-linux
need depmod kmod
need xz xz-utils

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ ! -f "$folder/kernel" ] || exit 0

# Under the lock, whatever is here was left by a builder that was killed.
rm -rf "$folder" "$folder.part"
mkdir -p "$folder.part/ready/modules"
trap 'rm -rf "$folder.part"' EXIT
[ -z "${LURCHER_LAB_KERNEL:-}" ] || cp -- "$LURCHER_LAB_KERNEL" "$folder.part/kernel.deb"
cd "$folder.part"
[ -f kernel.deb ] || download

dpkg-deb -x kernel.deb unpacked
[ -d unpacked/lib ] || ln -s usr/lib unpacked/lib
copy_modules "$(ls unpacked/lib/modules)"
cp unpacked/boot/vmlinuz-* ready/kernel
sync -f ready
mv -T ready "$folder"
