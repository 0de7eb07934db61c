// SPDX-License-Identifier: GPL-2.0-only
/* Very many allocations, and the limit on a process's mappings. */
#include "helpers.h"

#include <fcntl.h>

#define LIMIT_PATH "/proc/sys/vm/max_map_count"
#define MANY 100000

static void *blocks[MANY];

FIXTURE(many)
{
	char usual_limit[16];
};

static bool set_limit(const char *text)
{
	int file = open(LIMIT_PATH, O_WRONLY);

	return write(file, text, strlen(text)) > 0 && !close(file);
}

FIXTURE_SETUP(many)
{
	ASSERT_GT(read(open(LIMIT_PATH, O_RDONLY), self->usual_limit,
		       sizeof(self->usual_limit) - 1),
		  0);
}

FIXTURE_TEARDOWN_PARENT(many)
{
	EXPECT_TRUE(set_limit(self->usual_limit));
}

static bool is_found(void *block)
{
	struct ferry_location location;

	return !ferry_locate((char *)block + 7, 1, &location) && location.offset == 7;
}

/* The step is a prime, so the blocks go in a scattered order, and each once. */
static void allocate_and_free(struct __test_metadata *_metadata, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		ASSERT_EQ(0, ferry_alloc(0, 8, &blocks[i]));
	}
	for (size_t i = 0; i < count; i++) {
		ASSERT_TRUE(is_found(blocks[i * 7919 % count]));
		ASSERT_EQ(0, ferry_free(blocks[i * 7919 % count]));
	}
}

TEST_F(many, each_is_found_while_the_others_go)
{
	allocate_and_free(_metadata, 3000);
}

/* A guest allows a hundred thousand as it comes. */
TEST_F_TIMEOUT(many, slow, 900)
{
	allocate_and_free(_metadata, MANY);
}

TEST_F(many, the_limit_on_mappings_leaves_room_for_malloc)
{
	size_t count = 0;

	ASSERT_TRUE(set_limit("2000"));
	while (count < 2000 && !ferry_alloc(0, 8, &blocks[count]))
		count++;
	EXPECT_GT(count, 1000);
	EXPECT_CONTAINS(ferry_last_error(), "sysctl vm.max_map_count=");
	/* Mappings of two kinds take turns, so that none merges with the last. */
	for (int i = 0; i < 8; i++) {
		ASSERT_NE(NULL, blocks[MANY - 1 - i] = malloc(64 << 20));
		ASSERT_NE(MAP_FAILED, mmap(NULL, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	}
	for (int i = 0; i < 200; i++) {
		ASSERT_EQ(0, ferry_free(blocks[--count]));
	}
	EXPECT_EQ(0, ferry_alloc(0, 8, &blocks[count]));
}

TEST_HARNESS_MAIN
