#include "runner/worker/protocol.h"

#include "harness/base/json/codec.h"
#include "reports/result_fields.h"
#include "runner/options_fields.h"

namespace gradgate {

void fields(auto& io, Is<Request> auto& request) {
  io.required("action", request.action);
  io.required("target", request.target);
  io.required("case", request.case_name);
  io.required("engine", request.engine);
  io.required("contract", request.contract);
  io.required("options", request.options);
}

void fields(auto& io, Is<ListedFramework> auto& framework) {
  io.required("versions", framework.versions);
  io.required("engines", framework.engines);
  io.required("extra_contracts", framework.extra_contracts);
  io.required("default_engines", framework.default_engines);
  io.optional("registry", framework.registry);
}

void fields(auto& io, Is<ListedCase> auto& listed) {
  io.required("name", listed.name);
  io.required("tags", listed.tags);
  io.required("framework", listed.framework);
  io.optional("parameters", listed.parameters);
  io.optional("covers", listed.covers);
}

void fields(auto& io, Is<EngineInfo> auto& engine) {
  io.required("name", engine.name);
  io.required("unavailable", engine.unavailable);
  io.required("device", engine.device);
  io.required("driver", engine.driver);
  io.required("devices", engine.devices);
}

void fields(auto& io, Is<Reply> auto& reply) {
  io.optional("error", reply.error);
  io.optional("frameworks", reply.frameworks);
  io.optional("cases", reply.cases);
  io.optional("engine", reply.engine);
  io.optional("classes", reply.classes);
  io.optional("result", reply.result);
  io.optional("contracts", reply.contracts);
  auto breakage = static_cast<int>(reply.breakage);
  io.always("breakage", breakage);
  if constexpr (!std::is_const_v<std::remove_reference_t<decltype(reply)>>)
    reply.breakage = static_cast<Breakage>(breakage);
  io.optional("declined", reply.declined);
  io.optional("interim", reply.interim);
  io.optional("activity", reply.activity);
  io.optional("warnings", reply.warnings);
  io.optional("needs_python", reply.needs_python);
}

namespace {

constexpr std::string_view signature = "gradgate " GRADGATE_VERSION " ";

std::string signed_line(const Json& json) { return std::string(signature) + dump_json(json) + "\n"; }

/// A path is any bytes and JSON is Unicode, so each byte crosses as the character with its number.
std::string bytes_as_text(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) text += static_cast<char>(0xc0U | (byte >> 6U));
    text += static_cast<char>(byte < 0x80 ? byte : byte & 0xbfU);
  }
  return text;
}

std::string text_as_bytes(const std::string& text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const unsigned lead = static_cast<unsigned char>(text[i]);
    bytes += static_cast<char>(lead < 0x80 ? lead
                                           : (lead << 6U) | (static_cast<unsigned char>(text[++i]) & 0x3fU));
  }
  return bytes;
}

Json parse_line(std::string_view line) {
  if (!line.starts_with(signature)) {
    throw std::runtime_error(
        "the command and its worker must be one version of gradgate, but " GRADGATE_VERSION " was sent " +
        in_quotes(line));
  }
  return Json::parse(line.substr(signature.size()));
}

}  // namespace

std::string to_line(const Request& request) {
  Request sent = request;
  sent.target = bytes_as_text(request.target);
  return signed_line(encode(sent));
}

std::string to_line(const Reply& reply) { return signed_line(encode(reply)); }

Request request_from_line(std::string_view line) {
  auto request = decode<Request>(parse_line(line));
  request.target = text_as_bytes(request.target);
  return request;
}

Reply reply_from_line(std::string_view line) { return decode<Reply>(parse_line(line)); }

}  // namespace gradgate
