# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC3028 # Only bash sets BASH_SOURCE.
# Source this, from any POSIX shell, to build and run against Ferry's SDK in place of the vendors'.

ferry_script=${BASH_SOURCE-}
if [ -z "$ferry_script" ]; then
	# Other shells do not tell which file they are sourcing, but they have it open. In a subshell,
	# $$ would be the wrong process.
	read -r ferry_shell </proc/self/stat
	ferry_script=$(find "/proc/${ferry_shell%% *}/fd" -lname '*/bin/setenv.bash' -print -quit)
fi
ferry_script=${ferry_script:+$(realpath "$ferry_script")}
ferry_sdk=${ferry_script%/bin/setenv.bash}
unset ferry_script ferry_shell
if [ ! -f "$ferry_sdk/lib64/libshim.so.1" ]; then
	echo "set_env.sh: cannot find Ferry's SDK; source the file in the SDK, or a link to it" >&2
	unset ferry_sdk
	return 1
fi

export ASCEND_HOME_PATH="$ferry_sdk"
export ASCEND_HOME_DIR="$ferry_sdk"
export ASCEND_INSTALL_PATH="$ferry_sdk"
export ASCEND_TOOLKIT_HOME="$ferry_sdk"
export ASCEND_DIR="$ferry_sdk"
export DDK_PATH="$ferry_sdk"
export ASCEND_CUSTOM_PATH="${ferry_sdk%/*}"
export ASCEND_OPP_PATH="$ferry_sdk/opp"
export NPU_HOST_LIB="$ferry_sdk/runtime/lib64/stub"
export ASCENDC_CMAKE_DIR="$ferry_sdk/lib64/cmake/ascendc"
export ROCM_PATH="$ferry_sdk"
export PATH="$ferry_sdk/bin:$PATH"
export LD_LIBRARY_PATH="$ferry_sdk/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export CMAKE_PREFIX_PATH="$ferry_sdk${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
unset ferry_sdk
