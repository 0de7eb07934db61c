// SPDX-License-Identifier: MIT
/* Keeps the boards in one file of shared memory. A lock on a board's byte of the file claims it. */
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check/board.h"

#define load(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

struct wall {
	_Atomic uint64_t time;
	_Atomic uint32_t count;
	struct board boards[MAX_BOARDS];
};

SHIM_PER_PROCESS struct board *own_board;
static SHIM_PER_PROCESS bool tried;
static struct wall *wall;
static int file = -1;

/* A child does not inherit the lock. It gets a board of its own, with the same file. */
static bool open_wall(void)
{
	struct stat status;
	char name[64];
	void *mapped;

	if (wall)
		return true;
	/* The size tells the layouts of different versions apart. */
	SET_TEXT(name, "/ferry-check-%u-%zx", geteuid(), sizeof(*wall));
	file = shm_open(name, O_RDWR | O_CREAT, 0600);
	if (file < 0 || fstat(file, &status))
		return false;
	errno = EPERM;
	if (status.st_uid != geteuid() || ftruncate(file, sizeof(*wall)))
		return false;
	mapped = mmap(NULL, sizeof(*wall), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	wall = mapped == MAP_FAILED ? NULL : mapped;
	return wall;
}

static struct flock lock_of(uint32_t number)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = number, .l_len = 1 };
}

bool board_is_alive(uint32_t number)
{
	struct flock lock = lock_of(number);

	return !fcntl(file, F_GETLK, &lock) && lock.l_type != F_UNLCK;
}

/* Its pages are allocated first, because a full file system would raise SIGBUS later. */
static struct board *take_free_board(void)
{
	for (uint32_t number = 0; number < MAX_BOARDS; number++) {
		struct flock lock = lock_of(number);
		uint32_t count;

		if (fcntl(file, F_SETLK, &lock))
			continue;
		errno = posix_fallocate(file, 0, (char *)&wall->boards[number + 1] - (char *)wall);
		if (errno)
			return NULL;
		count = wall->count;
		while (count <= number &&
		       !atomic_compare_exchange_weak(&wall->count, &count, number + 1))
			;
		return &wall->boards[number];
	}
	errno = EUSERS;
	return NULL;
}

void board_claim(bool has_acquired)
{
	struct board *board;

	if (tried)
		return;
	tried = true;
	board = open_wall() ? take_free_board() : NULL;
	if (!board) {
		shim_print(
			"warning: FERRY_CHECK finds no races with other processes, because it cannot use /dev/shm: %m");
		return;
	}
	store(own_board, board);
	own_board->owner = board_time();
	own_board->behind = false;
	own_board->lost_unseen = own_board->unseen_accesses = own_board->remote_message = 0;
	own_board->lost_until = has_acquired ? own_board->owner : 0;
	own_board->counts[RING_ACCESSES] = own_board->counts[RING_SYNCS] = 0;
}

uint32_t board_count(void)
{
	uint32_t count = wall->count;

	return MIN(count, MAX_BOARDS);
}

const struct board *board_at(uint32_t number)
{
	return &wall->boards[number];
}

uint64_t board_time(void)
{
	return ++wall->time;
}

static void note_loss(enum ring ring, const struct post *old)
{
	if (ring == RING_ACCESSES)
		own_board->unseen_accesses -= !old->seen;
	else if (!old->seen)
		own_board->lost_unseen++;
	else if (old->seen > own_board->lost_until)
		own_board->lost_until = old->seen;
}

void board_post(struct post *post, const struct party *party)
{
	enum ring ring = party ? RING_ACCESSES : RING_SYNCS;
	uint64_t number = own_board->counts[ring] + 1;
	struct post *place = &own_board->rings[ring][number % RING_POSTS];

	if (number > RING_POSTS)
		note_loss(ring, place);
	post->owner = own_board->owner;
	post->board = own_board - wall->boards;
	post->number = 0;
	store(place->number, 0);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	*place = *post;
	if (party) {
		own_board->parties[number % RING_POSTS] = *party;
		own_board->unseen_accesses += !post->seen;
	}
	store(place->number, post->number = number);
	own_board->counts[ring] = number;
}

void board_see(enum ring ring, uint64_t number)
{
	struct post *place = &own_board->rings[ring][number % RING_POSTS];

	if (place->number == number) {
		store(place->seen, board_time());
		own_board->unseen_accesses -= ring == RING_ACCESSES;
	} else if (ring == RING_SYNCS) {
		own_board->lost_until = board_time();
		own_board->lost_unseen--;
	}
}

#define END_TEXT(text) ((text)[sizeof(text) - 1] = '\0')

bool board_read(uint32_t number, enum ring ring, uint64_t wanted, struct post *post,
		struct party *party)
{
	const struct board *board = &wall->boards[number];
	const struct post *place = &board->rings[ring][wanted % RING_POSTS];

	if (load(place->number) != wanted)
		return false;
	*post = *place;
	post->board = number;
	if (party) {
		*party = board->parties[wanted % RING_POSTS];
		END_TEXT(party->role);
		END_TEXT(party->call);
		END_TEXT(party->location.file);
		END_TEXT(party->location.function);
		END_TEXT(party->location.symbol);
	}
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return load(place->number) == wanted && post->owner == board->owner && post->mode < MODES;
}
