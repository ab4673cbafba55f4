/*
 * A fatbin is a 16-byte header and a run of entries. NVIDIA does not document it; the offsets below
 * hold for nvcc 11.8 to 13.0.
 */
#ifndef RK_IMAGE_FATBIN_H
#define RK_IMAGE_FATBIN_H

#define WRAPPER_MAGIC 0x466243b1
#define LINKED_WRAPPER_VERSION 2
#define FATBIN_MAGIC 0xba55ed50
#define FATBIN_ALIGNMENT 8
#define FATBIN_VERSION 1
#define FATBIN_HEADER_BYTES 16
#define ENTRY_FORMAT 0x0101
#define FIRST_MARKED_ARCH 100 /* from here on, cubins have FLAG_NEW_CUBIN */

enum {
	WRAPPER_VERSION = 4,
	WRAPPER_POINTER = 8,
	WRAPPER_PARTS = 16,
	FATBIN_HEADER_SIZE = 6,
	FATBIN_ENTRIES_SIZE = 8,
	ENTRY_KIND = 0,
	ENTRY_FORMAT_FIELD = 2,
	ENTRY_HEADER_SIZE = 4,
	ENTRY_PADDED_SIZE = 8,
	ENTRY_PACKED_SIZE = 16,
	ENTRY_OPTIONS = 20,
	ENTRY_MINOR_VERSION = 24,
	ENTRY_MAJOR_VERSION = 26,
	ENTRY_ARCH = 28,
	ENTRY_FLAGS = 40,
	ENTRY_UNPACKED_SIZE = 56,
	ENTRY_MIN_HEADER_SIZE = 64,
	/* PTX has a record of ptxas's options there: where their text is, and its length. */
	PTX_OPTIONS_TEXT = 72,
	PTX_HEADER_SIZE = 80,
};

enum {
	KIND_PTX = 1,
	KIND_CUBIN = 2,
	FLAGS_ALWAYS = 0x11,
	FLAG_LZ4 = 0x2000,
	FLAG_ZSTD = 0x8000,
	FLAG_ARCH_SPECIFIC = 0x100000,
	FLAG_NEW_CUBIN = 0x1000000,
};

#endif
