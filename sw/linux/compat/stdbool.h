/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The driver core is freestanding C, whose headers the kernel has under other names. */
#include <linux/types.h>
