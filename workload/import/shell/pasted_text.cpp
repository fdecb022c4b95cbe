#include "workload/import/shell/pasted_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <utility>

#include "support/error.h"
#include "support/text.h"
#include "workload/import/shell/programs.h"
#include "workload/import/shell/shell_script.h"

namespace lurcher {
namespace {

constexpr auto kAbsent = std::string_view::npos;
constexpr std::size_t kLongestLabel = 200;

bool is_letter(char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

std::string_view without(std::string_view text, std::string_view letters) {
  text.remove_prefix(std::min(text.find_first_not_of(letters), text.size()));
  return text.substr(0, text.find_last_not_of(letters) + 1);
}

std::string without_colours(std::string_view text) {
  std::vector<std::string> parts = split(text, "\x1b[");
  for (std::string& part : std::span(parts).subspan(1))
    part.erase(0, std::min(part.find_first_not_of("0123456789;?"), part.size()) + 1);
  return join(parts, "");
}

// Quotation marks, bullets, numbers, fences and bold type.
std::string_view without_markdown(std::string_view line) {
  for (std::size_t before = kAbsent; line.size() != before;) {
    line = trimmed(line);
    before = line.size();
    const std::size_t digits = std::min(line.find_first_not_of("0123456789"), line.size());
    for (const std::string_view mark : {"> ", ">>", "- ", "* ", "+ ", "++ ", "\u2022 "}) {
      if (line.starts_with(mark)) line.remove_prefix(mark.size());
    }
    if (digits > 0 && line.size() == before && line.substr(digits).starts_with(". "))
      line.remove_prefix(digits + 2);
  }
  if (line.starts_with("```") && !has_text(line, " ") && !mentions_generator(line)) return "";
  const std::string_view inside = without(line, "`* ");
  const bool is_wrapped = line.starts_with('`') || line.starts_with("**") || line.ends_with("```");
  return is_wrapped && !has_text(inside, "`") ? inside : line;
}

// Words that a sentence has and a command line does not.
bool is_english(std::string_view word) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"also",    "and",  "are",    "as",    "at",      "between", "but",     "by",      "can",
       "command", "does", "failed", "fails", "from",    "get",     "gets",    "gives",   "got",
       "hangs",   "has",  "i",      "in",    "is",      "it",      "my",      "of",      "on",
       "only",    "or",   "output", "ran",   "reports", "result",  "results", "running", "shows",
       "that",    "the",  "this",   "to",    "tried",   "use",     "used",    "using",   "was",
       "we",      "when", "which",  "with",  "without", "works",   "you"});
  return is_listed(kWords, lower_case(without(word, ".,:!?")));
}

bool starts_like_a_sentence(std::string_view line) {
  const std::string_view first = line.substr(0, line.find_first_of(" ,:.'"));
  if (first.empty() || static_cast<unsigned char>(first[0]) >= 0x80) return !first.empty();
  const bool is_capitalised = std::isupper(static_cast<unsigned char>(first[0])) != 0 &&
                              (first == "I" || lower_case(first.substr(1)) == first.substr(1));
  return is_capitalised && std::ranges::all_of(first, is_letter);
}

// For a line that mentions a generator.
bool is_sentence(std::string_view line) {
  if (starts_like_a_sentence(line) || line.ends_with(':')) return true;
  for (std::size_t start = 0; start < line.size();) {
    const std::size_t end = std::min(line.find_first_of(";&|#\"'(", start), line.size());
    const std::string_view part = line.substr(start, end - start);
    if (mentions_generator(part)) {
      const std::vector<std::string> words = words_in(part);
      const bool is_list = words.size() > 2 && words[0] == "for" && words[2] == "in";
      if (is_list || is_printer(words[0]) || words[0] == "which" || words[0] == "if" ||
          has_text(part, "command -v") || has_text(part, "=`")) {
        return words[0] == "if" && words.size() > 1 && is_english(words[1]) &&
               words[1] != "which" && words[1] != "command";
      }
      const bool is_title = words.size() == 2 && lower_case(words[1]).starts_with("test");
      return is_title || std::ranges::any_of(words, is_english);
    }
    if (end < line.size() && has_text("#\"'", line.substr(end, 1))) return false;
    start = end + 1;
  }
  return false;
}

// The quote that is still open at the end of the line.
std::optional<char> open_quote(std::string_view line, std::optional<char> quote) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '\\' && quote != '\'') {
      ++i;
    } else if (quote) {
      if (line[i] == *quote) quote.reset();
    } else if (line[i] == '#' && (i == 0 || line[i - 1] == ' ')) {
      break;
    } else if (line[i] == '"' || line[i] == '\'') {
      quote = line[i];
    }
  }
  return quote;
}

// For a line that mentions no generator. Where it could be either, it is taken for a command.
bool is_prose(std::string_view line) {
  if (line.empty() || starts_like_a_sentence(line) || line.ends_with(':')) return true;
  const std::vector<std::string> words = words_in(line);
  if (is_assignment(words[0]) || has_text(words[0], ")")) return false;
  if (is_digit(line[0]) || has_text("*-=|_", line.substr(0, 1))) return true;
  const std::size_t apostrophe = line.find('\'', 1);
  if (open_quote(line, std::nullopt) && apostrophe != kAbsent && is_letter(line[apostrophe - 1]))
    return true;
  if (line.find_first_of("$;&|=\"'") != kAbsent || words[0] == "for" || words[0] == "case")
    return false;
  return has_text(line, ": ") || is_english(words[0]) || words.back() == "side" ||
         std::ranges::count_if(words, is_english) > 1;
}

// From each generator to the first word that is English again.
std::vector<std::string> commands_in_sentence(std::string_view sentence, bool& is_unclear) {
  std::vector<std::string> commands;
  const std::vector<std::string> spans = split(sentence, "`");
  for (std::size_t i = 1; i < spans.size(); i += 2) {
    if (mentions_generator(spans[i]) && has_text(trimmed(spans[i]), " "))
      commands.emplace_back(without(spans[i], "$# "));
  }
  if (!commands.empty()) return commands;

  std::vector<std::string> words;
  const auto end_command = [&] {
    const auto generator = std::ranges::find_if(words, is_generator);
    if (std::any_of(generator, words.end(), is_flag)) commands.push_back(join(words, " "));
    words.clear();
  };
  for (const std::string& typed : words_in(sentence)) {
    const std::string word(
        without(typed.starts_with('.') ? typed.substr(1) : typed, "`\"'*.,:;!?"));
    if (is_english(word) || word.starts_with('(') || word == "then") {
      end_command();
    } else if (!words.empty() || is_generator(word) || word == "numactl" || word == "taskset") {
      words.push_back(word);
      if (!typed.ends_with(word)) end_command();
    } else {
      is_unclear |= is_flag(word);
    }
  }
  end_command();
  return commands;
}

class ThreadReader {
 public:
  explicit ThreadReader(bool is_script) { text_.is_script = is_script; }

  void read(std::string_view line) {
    const bool continues = std::exchange(continues_, line.ends_with('\\'));
    if (!continues) is_hashed_ = false;
    Line result{.is_hashed = is_hashed_};
    if (!here_document_end_.empty()) {
      if (trimmed(line) == here_document_end_) here_document_end_.clear();
    } else if (quote_) {
      result.command = line;
    } else if (continues) {
      result.command = line.substr(line.starts_with("> ") || line.starts_with("# ") ? 1 : 0);
    } else {
      result = read_new_line(line);
    }
    // A commented line may or may not turn out to be a command, so its quotes must not reach on.
    if (!result.is_hashed) quote_ = open_quote(result.command, quote_);
    follows_generator_ = mentions_generator(result.command) || (continues && follows_generator_);
    lines_.push_back(std::move(result));
    text_.terminals.push_back(terminal_);
  }

  PastedText finish(Remarks& remarks) {
    // `# ` starts a comment beside commands that have no prompt, and is root's prompt otherwise.
    for (Line& line : lines_) {
      if (line.is_hashed && (text_.is_script || has_bare_command_)) line = {};
    }
    const bool has_commands = std::ranges::any_of(
        lines_, [](const Line& line) { return mentions_generator(line.command); });
    for (const Line& line : lines_) {
      text_.commands += line.command;
      if (!line.sentence.empty()) add_sentence(line.sentence, has_commands, remarks);
      text_.commands += '\n';
    }
    return std::move(text_);
  }

 private:
  struct Line {
    std::string command;
    std::string sentence;
    bool is_hashed = false;
  };

  void add_sentence(const std::string& sentence, bool has_commands, Remarks& remarks) {
    bool is_unclear = false;
    const std::vector<std::string> commands = commands_in_sentence(sentence, is_unclear);
    if (has_commands) {
      for (const std::string& command : commands)
        remarks.add(Handling::warning, command, "left out, since it stands inside a sentence");
      return;
    }
    if (is_unclear) {
      throw InputError(fmt::format(
          "it is not clear which flags make up the command in '{}'; put it on a line of its own",
          abridged(sentence, 2 * kLongestNameShown)));
    }
    text_.commands += join(commands, "; ");
  }

  Line read_new_line(std::string_view line) {
    line = without_markdown(line);
    bool has_prompt = skip_prompt(line);
    if (!has_prompt && skip_label(line)) {
      line = without_markdown(line);
      has_prompt = skip_prompt(line);
    }
    if (!mentions_generator(line)) {
      if (follows_generator_ && is_flag(line)) return {std::string(line), "", is_hashed_};
      if (is_hashed_ || (!has_prompt && is_prose(line))) {
        note_label(line);
        return {};
      }
      note_here_document(line);
      return {std::string(line)};
    }
    for (const std::string_view remark : {" -> ", " --> ", " => ", " <- ", " <-- ", " // "})
      line = line.substr(0, line.find(remark));
    if (!has_prompt) skip_trailing_label(line);
    if ((!has_prompt || is_hashed_) && is_sentence(line)) {
      note_label(line);
      return {"", std::string(line), is_hashed_};
    }
    has_bare_command_ |= !has_prompt;
    return {std::string(line), "", is_hashed_};
  }

  // `$ `, `# `, `client$ `, `user@host:~$ ` or `[user@host dir]# `, perhaps after `(venv) `.
  bool skip_prompt(std::string_view& line) {
    const std::size_t end = line.substr(0, kLongestLabel).find_first_of("$#%>");
    if (end == kAbsent) return false;
    const std::string_view rest = line.substr(end + 1);
    std::vector<std::string> words = words_in(line.substr(0, end));
    if (words.size() > 1 && words[0].starts_with('(') && words[0].ends_with(')'))
      words.erase(words.begin());
    if (words.size() == 2 && (words[1].find_first_of("~/") == 0 || words[1].ends_with(']')))
      words.pop_back();
    const std::string prompt = words.empty() ? "" : words[0];
    if (words.size() > 1 || has_text(prompt, "=")) return false;

    if (has_text(prompt, "@")) {
      const std::string host = prompt.substr(prompt.find('@') + 1);
      terminal_ = {.machine = host.substr(0, host.find_first_of(":]"))};
    } else if (prompt.empty()) {
      const bool runs_generator = is_generator(rest.substr(0, rest.find(' ')));
      if (line[end] != '#' && !rest.starts_with(' ') && !runs_generator) return false;
      is_hashed_ = line[end] == '#';
    } else {
      const bool is_joined = line[end - 1] != ' ' || prompt.find_first_of(":])") != kAbsent;
      if (!is_joined || !rest.starts_with(' ') || (line[end] == '>' && !mentions_generator(rest)))
        return false;
      const std::string name(without(prompt.substr(0, prompt.find_first_of(":~/")), "[]()"));
      terminal_ = {.label = name, .label_is_a_machine = true};
    }
    line = trimmed(rest.substr(std::min(rest.find_first_not_of('#'), rest.size())));
    return true;
  }

  // "Server: " or "INFO: starting the client on node1: ", before a command.
  bool skip_label(std::string_view& line) {
    const std::string_view first = line.substr(0, line.find(' '));
    if ((is_printer(first) && first == lower_case(first) && !first.ends_with(':')) ||
        !mentions_generator(line)) {
      return false;
    }
    const std::string_view start = line.substr(0, kLongestLabel);
    const std::string_view plain = start.substr(0, start.find_first_of("\"$=;|&#"));
    for (std::size_t end = plain.size(); end-- > 1;) {
      if (plain[end] != ':' || (plain[end - 1] == ' ' && has_text(plain.substr(0, end), " -")))
        continue;
      const std::string_view rest = line.substr(end + 1);
      const bool starts_a_word = rest.find_first_of(" *`") == 0 || rest.starts_with("ib_");
      if (!starts_a_word || !mentions_generator(rest)) continue;
      note_label(line.substr(0, end));
      line = rest.substr(rest.find_first_not_of("* "));
      return true;
    }
    return false;
  }

  // "ib_write_bw -s 64 on the server"
  void skip_trailing_label(std::string_view& line) {
    const std::size_t start = line.find(" on ");
    if (start == kAbsent || !is_generator(line.substr(0, line.find(' ')))) return;
    const std::string_view command = line.substr(0, start);
    if (!has_text(command, " -") || is_sentence(command) || has_text(line.substr(start), " -") ||
        command.find_first_of(";&|#") != kAbsent) {
      return;
    }
    note_label(line.substr(start));
    line = command;
  }

  // Keeps the words that name a place, so that two headings for one place compare equal.
  void note_label(std::string_view line) {
    constexpr auto kMachines = std::to_array<std::string_view>(
        {"client", "sender", "server", "receiver", "node", "host", "machine"});
    constexpr auto kWindows =
        std::to_array<std::string_view>({"terminal", "window", "shell", "console", "session"});
    constexpr std::size_t kMostWords = 5;
    if (text_.is_script || line.size() > kLongestLabel) return;
    std::string label = " " + lower_case(without(line, "#*:.-=[]() "));
    const std::size_t on = label.rfind(" on ");
    if (on != kAbsent) label.erase(0, on + 3);
    std::vector<std::string> words = words_in(label.substr(0, label.find_first_of(",:")));
    std::erase(words, "the");
    std::erase(words, "side");
    const auto names = [&](Names places) {
      return !words.empty() && words.size() <= kMostWords &&
             std::ranges::none_of(words, is_english) &&
             std::ranges::any_of(places, [&](auto place) { return has_text(label, place); });
    };
    if (has_text(label, "...") || has_text(line, "Waiting for client")) return;
    if (names(kWindows)) {
      terminal_ = {.label = join(words, " ")};
    } else if (names(kMachines) || (on == 0 && words.size() == 1)) {
      terminal_ = {.label = join(words, " "), .label_is_a_machine = true};
    }
  }

  // The text after `cat <<END` is printed, unless it goes to a file or a pipe.
  void note_here_document(std::string_view line) {
    const std::size_t start = line.find("<<");
    if (start == kAbsent || !has_text(line.substr(0, start), "cat ")) return;
    if (has_text(line, "|") || (has_text(line, ">") && !has_text(line, ">&2"))) return;
    const std::string_view rest = without(line.substr(start), "<-'\" ");
    here_document_end_ = rest.substr(0, name_length(rest));
  }

  PastedText text_;
  std::vector<Line> lines_;
  ShellTerminal terminal_;
  std::optional<char> quote_;
  std::string here_document_end_;
  bool continues_ = false;
  bool is_hashed_ = false;
  bool follows_generator_ = false;
  bool has_bare_command_ = false;
};

}  // namespace

std::vector<std::string> typed_lines(std::string_view pasted) {
  constexpr auto kLookalikes = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"\r\n", "\n"},  {"\r", "\n"},     {"\t", " "},      {"\uFEFF", ""},   {"\u200B", ""},
       {"\u00A0", " "}, {"\u202F", " "},  {"\u3000", " "},  {"\u2014", "--"}, {"\u2013", "-"},
       {"\u2011", "-"}, {"\u2212", "-"},  {"\u201C", "\""}, {"\u201D", "\""}, {"\u2018", "'"},
       {"\u2019", "'"}, {"\uFF1A", ": "}, {"&lt;", "<"},    {"&gt;", ">"},    {"&quot;", "\""},
       {"&amp;", "&"},  {"<pre>", ""},    {"</pre>", ""},   {"<code>", "`"},  {"</code>", "`"},
       {"[code]", ""},  {"[/code]", ""},  {"{{ ", "<"},     {" }}", ">"},     {"\\_bw", "_bw"},
       {"ib\\_", "ib_"}});
  std::string text = without_colours(pasted);
  for (const auto& [lookalike, plain] : kLookalikes) text = join(split(text, lookalike), plain);
  // A blank after a line's last backslash cannot be seen, and is never meant.
  std::vector<std::string> lines = split(text, "\n");
  for (std::string& line : lines) line.resize(line.find_last_not_of(' ') + 1);
  return lines;
}

PastedText read_pasted_text(const std::vector<std::string>& lines, Remarks& remarks) {
  const auto first = std::ranges::find_if(
      lines, [](const std::string& line) { return !without_markdown(line).empty(); });
  ThreadReader reader(first != lines.end() && trimmed(*first).starts_with("#!"));
  for (const std::string& line : lines) reader.read(line);
  return reader.finish(remarks);
}

}  // namespace lurcher
