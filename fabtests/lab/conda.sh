# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# Other compilers, libfabric and MPI releases from conda-forge, kept in $UET_CACHE.
# Needs lib.sh, and the network: call it before lab_enter.

export UET_CACHE=${UET_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/uet}

# lab_conda fab26|ompi5|mpich|impi|rhel8: make sure of $UET_CACHE/NAME, or skip.
lab_conda() {
	local package more=() prefix=$UET_CACHE/$1
	case $1 in
	fab26) package=libfabric=2.6 ;;
	ompi5) package=openmpi=5 ;;
	mpich) package=mpich=5 ;;
	impi) package=impi_rt=2021 ;;
	rhel8)
		package=openssl=1.1
		more=(gcc_impl_linux-64=8.5 sysroot_linux-64=2.28 libfabric libhwloc cmocka)
		;;
	*) lab_fail "no environment is named $1" ;;
	esac
	mkdir -p "$UET_CACHE" || lab_skip "cannot make $UET_CACHE"
	(
		flock 9
		compgen -G "$prefix/conda-meta/${package/=/-}.*.json" >/dev/null && exit
		lab_need micromamba
		rm -rf "$prefix" # what an interrupted attempt left
		timeout 300 micromamba create -q -y -p "$prefix" \
			--override-channels -c conda-forge "$package" "${more[@]}" ||
			lab_skip "micromamba could not install $package"
	) 9<"$UET_CACHE" || exit
}
