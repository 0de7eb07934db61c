# SPDX-License-Identifier: MIT
# Only jobs on several hosts need UCX, and they are told if the SDK was built without it.
ifeq ($(shell $(PKG_CONFIG) --exists ucx && echo found),found)
$(call plugin,ucx,ucx)
endif
