#include "support/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <map>

#include "support/text.h"

namespace lurcher {
namespace {

constexpr int kDeepestYaml = 32;
constexpr int kMostValues = 100'000;

class Converter {
 public:
  explicit Converter(std::string file_name) : file_name_(std::move(file_name)) {}

  std::string origin(const YAML::Mark& mark) const {
    return fmt::format("{}:{}", file_name_, std::max(mark.line, 0) + 1);
  }

  Node convert(const YAML::Node& yaml, const YAML::Mark& mark, const std::string& key, int depth) {
    Node node{.origin = origin(mark), .key = key};
    if (depth > kDeepestYaml) {
      node.fail(
          fmt::format("nested more than {} deep; does an alias refer to itself?", kDeepestYaml));
    }
    if (++values_ > kMostValues) {
      node.fail(fmt::format("expands to more than {} values; use fewer aliases", kMostValues));
    }
    if (yaml.IsScalar()) {
      node.kind = Node::Kind::scalar;
      node.text = yaml.Scalar();
    } else if (yaml.IsSequence()) {
      node.kind = Node::Kind::list;
      for (const YAML::Node& item : yaml) {
        node.children.push_back(convert(item, item.Mark(), key, depth + 1));
      }
    } else if (yaml.IsMap()) {
      node.kind = Node::Kind::map;
      convert_entries(yaml, node, depth);
    }
    return node;
  }

 private:
  void convert_entries(const YAML::Node& yaml, Node& map, int depth) {
    std::map<std::string, std::string> origins;
    Node merges;
    for (const auto& pair : yaml) {
      if (!pair.first.IsScalar()) map.fail("a name must be plain text");
      Node entry = convert(pair.second, pair.first.Mark(), pair.first.Scalar(), depth + 1);
      const auto [earlier, fresh] = origins.emplace(normal_name(entry.key), entry.origin);
      if (!fresh) entry.fail(fmt::format("already given at {}; keep one", earlier->second));
      if (entry.key == "<<") {
        merges = std::move(entry);
      } else {
        map.children.push_back(std::move(entry));
      }
    }
    for (const Node& merged : merges.items()) {
      for (const Node& entry : merged.entries()) {
        if (origins.emplace(normal_name(entry.key), entry.origin).second) {
          map.children.push_back(entry);
        }
      }
    }
  }

  std::string file_name_;
  int values_ = 0;
};

// The parser's own message for these rarely names the cause.
std::string syntax_hint(const std::string& text, int line) {
  const std::vector<std::string> lines = split(text, "\n");
  if (line >= 0 && static_cast<std::size_t>(line) < lines.size() &&
      lines[static_cast<std::size_t>(line)].find('\t') != std::string::npos) {
    return "indent with spaces, not tabs";
  }
  return "check the indentation, brackets and colons on this line and the one before";
}

void expect_at_most(Bytes largest, const std::string& text, const std::string& file_name) {
  if (text.size() <= largest) return;
  throw InputError(
      fmt::format("{}: larger than {}; is this the right file?", file_name, format_bytes(largest)));
}

}  // namespace

Node parse_yaml(const std::string& text, const std::string& file_name) {
  expect_at_most(kLargestDocument, text, file_name);
  Converter converter(file_name);
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(text);
    while (!documents.empty() && documents.back().IsNull()) documents.pop_back();
    if (documents.empty()) throw InputError(fmt::format("{}:1: the file is empty", file_name));
    if (documents.size() > 1) {
      throw InputError(fmt::format("{}: a second document starts here; keep one in a file",
                                   converter.origin(documents[1].Mark())));
    }
    return converter.convert(documents[0], documents[0].Mark(), "", 0);
  } catch (const YAML::Exception& error) {
    throw InputError(fmt::format("{}: not valid YAML ({}); {}", converter.origin(error.mark),
                                 error.msg, syntax_hint(text, error.mark.line)));
  }
}

std::string read_input_file(const std::string& path, Bytes largest) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    throw InputError(fmt::format("{} is a folder; name a file", path));
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(fmt::format("cannot read {}: {}", path, error_text(errno)));
  std::string text(largest + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  text.resize(static_cast<std::size_t>(file.gcount()));
  expect_at_most(largest, text, path);
  return text;
}

}  // namespace lurcher
