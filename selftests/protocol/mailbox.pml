/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The mailbox protocol of kmod/mailbox.c and libshim/core/comm/mailbox.c, for Spin.
 *
 * Each of PARTIES ranks makes CALLS calls. A call tries a meeting or not, and what does not meet
 * goes to the driver. There it is waited for, or left to run on another stream, or it times out or
 * is aborted and keeps its place. Any wait for a meeting may end at any time, a call may differ from
 * its partners, and the last rank may die or leave after anything that the others can see. These must hold:
 *
 * - The parties agree on whether each meeting took place.
 * - A letter is whole and unchanged while it is read.
 * - The k-th calls of all ranks pair with each other, whichever way they go.
 * - Nobody meets a rank after its death has been seen, and nobody waits for ever.
 *
 * Memory is sequentially consistent here, which the code's barriers provide. Each BREAK_* switch
 * removes one rule or barrier, and mailbox.sh checks that Spin then finds an error.
 */
#define CLOSED 255
#define MESSAGES 2
#define MEETINGS (PARTIES * CALLS + 1)
#define HALF(party, half) (2 * (party) + (half))
/* Does @step for each party as "other", and lets the other ranks run between two steps. */
#define FOR_EACH(step) \
	do \
	:: atomic { other < PARTIES -> step; other++ } \
	:: atomic { other >= PARTIES -> other = 0 }; break \
	od

typedef letter {
	byte stamp;
	byte messages[MESSAGES]; /* Each holds the number of its call. */
	bool odd; /* The call differs from the others'. */
};

letter halves[2 * PARTIES];

/* The driver's state. Ranks can read the first two. */
byte decided, started[PARTIES];
byte void_from;
bool locked;
bool death_seen;

/* Only the assertions use these: which call took each place in the driver, and each verdict. */
mtype = { met, void };
byte call_at[CALLS];
mtype verdicts[MEETINGS];

#ifdef BREAK_SKIPPED_STAMPS
#define UP_TO(stamp, end) (stamp)
#else
#define UP_TO(stamp, end) ((stamp) <= (end) -> (stamp) : 0)
#endif

inline read_half(end)
{
	second = UP_TO(halves[other].stamp, end);
	latest = (second > latest -> second : latest);
	second = 0;
	if
	:: other % 2 -> posted = (latest < posted -> latest : posted); latest = 0
	:: else
	fi
}

inline read_stamps(end)
{
	do
	:: atomic { other < 2 * PARTIES -> read_half(end); other++ }
	:: atomic { other == 2 * PARTIES -> other = 0 }; break
	od
}

inline decide_below(end)
{
	atomic { !locked -> locked = true; before = decided; posted = end };
	if
	:: end > before ->
#ifdef BREAK_DRIVER_BARRIER
		read_stamps(end);
		decided = end
#else
		decided = end;
		read_stamps(end)
#endif
	:: else
	fi;
	atomic {
		void_from = (posted > before -> posted : void_from);
		has_met = (stamp <= void_from);
		posted = 0; before = 0; locked = false
	}
}

inline may_die()
{
	if
	:: me == PARTIES - 1 -> goto death
	:: true
	fi
}

inline post()
{
	halves[HALF(me, half)].messages[0] = call;
	atomic {
		halves[HALF(me, half)].messages[1] = call;
		halves[HALF(me, half)].odd = odd;
		stamp = (decided > stamp && decided != CLOSED -> decided : stamp) + 1;
		too_late = death_seen;
		has_met = true;
#ifdef BREAK_PARTY_BARRIER
		is_decided = (decided >= stamp)
#endif
	};
	halves[HALF(me, half)].stamp = stamp
}

/* A look that finds no post stands for a wait that has ended, after any time and for any reason. */
inline meet()
{
	FOR_EACH(has_met = has_met && halves[HALF(other, half)].stamp == stamp);
#ifndef BREAK_PARTY_BARRIER
	is_decided = (decided >= stamp);
#endif
	if
	:: !has_met || is_decided -> decide_below(stamp)
	:: else
	fi;
	atomic {
		assert(verdicts[stamp] != (has_met -> void : met));
		assert(!(has_met && too_late));
		verdicts[stamp] = (has_met -> met : void);
		is_decided = false; too_late = false; done = has_met
	}
}

inline read_letter()
{
	assert(halves[HALF(other, half)].stamp == stamp);
	assert(halves[HALF(other, half)].messages[0] == call);
	assert(halves[HALF(other, half)].messages[1] == call);
	done = done && !halves[HALF(other, half)].odd
}

#if PARTIES == 2
#define ALL_STARTED (started[1 - me] >= started[me])
#else
#define ALL_STARTED (started[(me + 1) % 3] >= started[me] && started[(me + 2) % 3] >= started[me])
#endif

inline submit()
{
	atomic {
		assert(!call_at[started[me]] || call_at[started[me]] == call);
		call_at[started[me]] = call;
		started[me]++
	};
	if
	:: true -> ALL_STARTED || death_seen
	:: true /* It is left to run, or it times out or is aborted. */
	fi
}

inline try_mailbox()
{
#ifndef BREAK_EVEN_DRIVER
	FOR_EACH(uneven = uneven || started[other] != started[me]);
#endif
	if
	:: !uneven && decided != CLOSED ->
		if
		:: me == 0 -> odd = true
		:: true
		fi;
		post();
		may_die();
		meet()
	:: else
	fi;
	if
	:: has_met ->
		FOR_EACH(read_letter());
#ifndef BREAK_TWO_HALVES
		half = 1 - half
#endif
	:: else
	fi
}

active [PARTIES] proctype rank()
{
	byte me = _pid, call = 1, stamp, other, before, posted, latest, second;
	bit half;
	bool odd, uneven, has_met, is_decided, too_late, done;

	do
	:: call <= CALLS ->
		if
		:: true -> try_mailbox()
		:: true /* It rests, its stream is busy, or its messages are long. */
		fi;
		may_die();
		if
		:: !done -> submit()
		:: else
		fi;
		atomic { done = false; uneven = false; odd = false; has_met = false; call++ };
		may_die()
	:: else -> goto finished
	od;
death:
	atomic { call = 0; stamp = 0; half = 0; done = false; uneven = false; odd = false };
#ifndef BREAK_CLOSING
	decide_below(CLOSED);
#endif
	death_seen = true;
finished:
	skip
}
