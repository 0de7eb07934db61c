/* SPDX-License-Identifier: MIT */
/*
 * What the three forms of a launch expand to: <<<>>>, ACLRT_LAUNCH_KERNEL and ICPU_RUN_KF.
 *
 * Each makes a launcher, which is then called with the kernel's arguments. A kernel's name may
 * be overloaded or a template, so <<<>>> and ICPU_RUN_KF pass it as two lambdas. The Picker
 * applies a function object to the name, and the Caller calls the name with given arguments.
 *
 * builtin.h includes this, so it too must not bring in the C library.
 */
#ifndef FERRY_ASCENDC_LAUNCH_H
#define FERRY_ASCENDC_LAUNCH_H

#include "launch_abi.h"

#define ICPU_SET_TILING_KEY(key) ferry_ascendc_set_tiling_key(key)

namespace ferry_ascendc
{

/*
 * Launches a copy of @closure, which the library deletes. If @kernel is null, the function that
 * runs this type of closure identifies the kernel instead.
 */
template <typename Closure>
int submit(const ferry_ascendc_config &config, void (*kernel)(), const Closure &closure)
{
	void (*run)(void *) = [](void *copy) { (*static_cast<const Closure *>(copy))(); };
	void (*release)(void *) = [](void *copy) { delete static_cast<Closure *>(copy); };
	const ferry_ascendc_call call = { kernel ? kernel : reinterpret_cast<void (*)()>(run), run,
					  release, new Closure(closure) };

	return ferry_ascendc_launch(&config, &call);
}

/* Launches one known function. Its arguments are converted and copied at the launch. */
template <typename... Params>
struct function_launcher {
	ferry_ascendc_config config;
	void (*kernel)(Params...);

	int operator()(Params... params) const
	{
		return submit(config, reinterpret_cast<void (*)()>(kernel),
			      [function = kernel, params...] { function(params...); });
	}
};

/* Given to a Picker, this selects the overload that has exactly these parameters. */
template <typename... Params>
struct pick_signature {
	function_launcher<Params...> operator()(void (*kernel)(Params...)) const
	{
		return { {}, kernel };
	}
};

/*
 * Launches an overloaded name, or a template whose arguments are deduced, which has no address
 * until the arguments are known. If their types are exactly one function's, that function is
 * launched. Otherwise the kernel is called by name, and each launch statement counts as a kernel
 * of its own.
 */
template <typename Picker, typename Caller>
struct deducing_launcher {
	ferry_ascendc_config config;
	Picker picker;
	Caller caller;

	/* The int and long parameters rank the overloads: 0 picks this one if it compiles. */
	template <typename... Args>
	auto launch(int, Args... args) const -> decltype(picker(pick_signature<Args...>())(args...))
	{
		return function_launcher<Args...>{
			config, picker(pick_signature<Args...>()).kernel
		}(args...);
	}

	template <typename... Args>
	int launch(long, Args... args) const
	{
		return submit(config, nullptr, [function = caller, args...] { function(args...); });
	}

	template <typename... Args>
	int operator()(Args... args) const
	{
		return launch(0, args...);
	}
};

/* Given to a Picker, this compiles only if the name means a single function. */
struct pick_function {
	template <typename... Params>
	function_launcher<Params...> operator()(void (*kernel)(Params...)) const
	{
		return { {}, kernel };
	}
};

/* Returns a function_launcher if the name means one function, or else a deducing_launcher. */
template <typename Picker, typename Caller>
auto resolve(Picker picker, Caller, const ferry_ascendc_config &config, int)
	-> decltype(picker(pick_function()))
{
	return { config, picker(pick_function()).kernel };
}

template <typename Picker, typename Caller>
deducing_launcher<Picker, Caller> resolve(Picker picker, Caller caller,
					  const ferry_ascendc_config &config, long)
{
	return { config, picker, caller };
}

/* Accepts the second launch argument, which controls the card's L2 cache and has no effect here. */
struct l2_control {
	l2_control(const void * = nullptr)
	{
	}

	template <typename Bytes, typename = decltype(Bytes() % 2)>
	l2_control(Bytes)
	{
	}
};

/* ferry-c++ rewrites kernel<<<blocks, l2, stream>>> into a call of this. */
template <typename Picker, typename Caller, typename Count>
auto chevrons(Picker picker, Caller caller, const char *name, Count blocks, l2_control = {},
	      void *stream = nullptr)
{
	return resolve(picker, caller,
		       { name, static_cast<long long>(blocks), stream, FERRY_ASCENDC_CHEVRONS }, 0);
}

/*
 * Converts a stub's argument to the kernel's parameter. A stub takes every pointer without its
 * type, and takes a struct by its address.
 */
template <typename Param>
struct stub_argument {
	static const Param &from(const void *host)
	{
		return *static_cast<const Param *>(host);
	}

	static const Param &from(const Param &value)
	{
		return value;
	}
};

template <typename Param>
struct stub_argument<const Param &> : stub_argument<Param> {
};

template <typename Element>
struct stub_argument<Element *> {
	static Element *from(const void *address)
	{
		return static_cast<Element *>(const_cast<void *>(address));
	}
};

/* Each generated aclrtlaunch_NAME function calls this. It returns 0 or an aclError. */
template <typename... Params, typename... Args>
unsigned int stub(void (*kernel)(Params...), const char *name, unsigned int blocks, void *stream,
		  Args... args)
{
	const function_launcher<Params...> launcher = {
		{ name, blocks, stream, FERRY_ASCENDC_STUB }, kernel
	};

	return static_cast<unsigned int>(launcher(stub_argument<Params>::from(args)...));
}

}

#endif /* FERRY_ASCENDC_LAUNCH_H */
