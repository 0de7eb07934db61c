/* SPDX-License-Identifier: MIT */
/* The string class of Ascend's C++ interfaces. All of it is here, so it needs no library. */
#ifndef FERRY_GRAPH_ASCEND_STRING_H
#define FERRY_GRAPH_ASCEND_STRING_H

#ifdef __cplusplus
#include <cstddef>
#include <functional>
#include <string>

namespace ge
{
class AscendString
{
public:
	AscendString() = default;

	/* A null pointer gives the empty string. */
	AscendString(const char *name) : text(name ? name : "")
	{
	}

	AscendString(const char *name, size_t length) : text(name ? name : "", name ? length : 0)
	{
	}

	const char *GetString() const
	{
		return text.c_str();
	}

	size_t GetLength() const
	{
		return text.size();
	}

	/* Returns where @part first occurs, or std::string::npos. */
	size_t Find(const AscendString &part) const
	{
		return text.find(part.text);
	}

	size_t Hash() const
	{
		return std::hash<std::string>()(text);
	}

	bool operator==(const AscendString &other) const
	{
		return text == other.text;
	}

	bool operator!=(const AscendString &other) const
	{
		return text != other.text;
	}

	bool operator<(const AscendString &other) const
	{
		return text < other.text;
	}

	bool operator>(const AscendString &other) const
	{
		return text > other.text;
	}

	bool operator<=(const AscendString &other) const
	{
		return text <= other.text;
	}

	bool operator>=(const AscendString &other) const
	{
		return text >= other.text;
	}

private:
	std::string text;
};
} // namespace ge

namespace std
{
template <>
struct hash<ge::AscendString> {
	size_t operator()(const ge::AscendString &name) const
	{
		return name.Hash();
	}
};
} // namespace std
#endif

#endif /* FERRY_GRAPH_ASCEND_STRING_H */
