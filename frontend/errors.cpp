#include <algorithm>

#include "frontend/tree.hpp"
#include "frontend/unicode.hpp"

namespace fw::frontend {
namespace {

/// The number of source characters shown on each side of the caret, and the maximum length of a message part.
constexpr std::size_t context_character_count = 60;
constexpr std::size_t max_part_length = 240;

/// Splits `text` into characters, and replaces those that are not printable.
std::vector<std::string_view> split_printable_characters(std::string_view text,
                                                         std::size_t max_character_count) {
  std::vector<std::string_view> characters;
  while (!text.empty() && characters.size() < max_character_count) {
    const Character character = decode_first_character(text);
    const bool is_printable =
        character.code >= ' ' && character.code != invalid_character && character.code != 0x7F;
    const std::string_view replacement = character.code == '\t' ? " " : "?";
    characters.push_back(is_printable ? text.substr(0, character.size) : replacement);
    text.remove_prefix(character.size);
  }
  return characters;
}

void append_truncated(std::string& output, std::string_view text, std::size_t max_character_count) {
  const std::vector<std::string_view> characters = split_printable_characters(text, max_character_count + 1);
  for (std::size_t index = 0; index < characters.size(); ++index)
    output += index < max_character_count ? characters[index] : "...";
}

int get_line_number(std::string_view before) {
  int line = 1;
  for (std::size_t index = 0; index < before.size(); ++index) {
    line += static_cast<int>(before[index] == '\n' ||
                             (before[index] == '\r' && before.substr(index, 2) != "\r\n"));
  }
  return line;
}

}  // namespace

Error make_error_at(const Tree& tree, ir::SourceOffset source_offset, Error::Kind kind,
                    std::string_view message) {
  if (source_offset == ir::no_source_offset || source_offset > tree.source.size())
    return {kind, std::string(message)};
  std::string_view before = std::string_view(tree.source).substr(0, source_offset);
  const std::string_view after = std::string_view(tree.source).substr(source_offset);
  if (before.starts_with(byte_order_mark)) before.remove_prefix(byte_order_mark.size());
  const int line = get_line_number(before);
  const std::vector<std::string_view> line_prefix =
      split_printable_characters(before.substr(before.find_last_of("\r\n") + 1), source_offset);
  const std::size_t shown_count = std::min(line_prefix.size(), context_character_count);
  const int column = static_cast<int>(line_prefix.size()) + 1;

  std::string text = "line " + std::to_string(line) + ", column " + std::to_string(column) + ": ";
  text += message;
  const std::string_view indentation = shown_count < line_prefix.size() ? "\n    ..." : "\n    ";
  text += indentation;
  for (const std::string_view character : std::span(line_prefix).last(shown_count)) text += character;
  append_truncated(text, after.substr(0, after.find_first_of("\r\n")), context_character_count);
  text += '\n';
  text.append(indentation.size() - 1 + shown_count, ' ');
  text += '^';
  return {kind, text, line, column};
}

void throw_error_at(const Tree& tree, ir::SourceOffset source_offset, Error::Kind kind, Message message) {
  std::string text;
  for (const std::string_view part : message) append_truncated(text, part, max_part_length);
  throw make_error_at(tree, source_offset, kind, text);
}

void throw_nesting_error(const Tree& tree, ir::SourceOffset source_offset) {
  throw_error_at(tree, source_offset, Error::Kind::limit,
                 {"the formula is nested more than 200 deep; assign parts of it to names"});
}

}  // namespace fw::frontend
