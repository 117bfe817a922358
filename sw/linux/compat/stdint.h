/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include <linux/limits.h>
#include <linux/types.h>

#define UINT8_MAX   U8_MAX
#define UINT32_MAX  U32_MAX
#define UINT64_MAX  U64_MAX
#define UINTPTR_MAX ULONG_MAX
