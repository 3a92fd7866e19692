#include "lib/net/shared_memory_channel.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "lib/base/status.h"

namespace shoal::rpc {
namespace {

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr size_t kLongestGreeting = 8 << 10;

// Says that the buffer holds an attachment, and after it a message.
struct Notice {
  size_t bytes() const { return attachment_floats * sizeof(float) + message_bytes; }

  uint32_t attachment_floats = 0;
  uint32_t message_bytes = 0;
};

// A notice as the socket carries it, with the file of a new buffer if its sender has made one.
struct Packet {
  explicit Packet(Notice& notice) : data{&notice, sizeof notice} {}

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

bool SendNotice(int socket, Notice notice, const Descriptor& file) {
  Packet packet(notice);
  if (const int number = file.get(); file.valid()) {
    cmsghdr* const rights = CMSG_FIRSTHDR(&packet.header);
    rights->cmsg_len = CMSG_LEN(sizeof number);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  } else {
    packet.header.msg_controllen = 0;
  }
  return sendmsg(socket, &packet.header, MSG_NOSIGNAL) == sizeof notice;
}

bool ReceiveNotice(int socket, Notice& notice, Descriptor& file) {
  Packet packet(notice);
  const ssize_t size = recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC);
  if (size < 0) return false;
  if (const cmsghdr* const rights = CMSG_FIRSTHDR(&packet.header)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    file = Descriptor(number);
  }
  // The file is dropped if this process has no descriptor left for it.
  return size == sizeof notice && (packet.header.msg_flags & (MSG_CTRUNC | MSG_TRUNC)) == 0;
}

Descriptor NewFile(size_t size) {
  // The limit on files' sizes holds for one in memory too, and passing it would kill the process.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur)
    return Descriptor();
  Descriptor file(memfd_create("shoal", MFD_CLOEXEC));
  return ftruncate(file.get(), static_cast<off_t>(size)) == 0 ? std::move(file) : Descriptor();
}

// Calls bind() or connect() with a name of the abstract kind, which vanishes with its socket.
template <typename Use>
bool UseName(Use use, const Descriptor& socket, const std::string& address) {
  sockaddr_un name{.sun_family = AF_UNIX};
  const size_t size = ("shoal/" + address).copy(&name.sun_path[1], sizeof name.sun_path - 1);
  return use(socket.get(), reinterpret_cast<const sockaddr*>(&name),
             offsetof(sockaddr_un, sun_path) + 1 + size) == 0;
}

bool IsOfThisUser(const Descriptor& socket) {
  ucred other{};
  socklen_t size = sizeof other;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 &&
         other.uid == geteuid();
}

}  // namespace

absl::StatusOr<Descriptor> SharedMemoryChannel::Listen(const std::string& address) {
  Descriptor listener(::socket(AF_UNIX, SOCK_SEQPACKET | kSocketFlags, 0));
  if (!listener.valid() || !UseName(bind, listener, address) ||
      listen(listener.get(), SOMAXCONN) != 0)
    return SystemError("share memory with this machine's processes");
  return listener;
}

absl::StatusOr<SharedMemoryChannel> SharedMemoryChannel::Accept(const Descriptor& listener) {
  Descriptor socket(accept4(listener.get(), nullptr, nullptr, kSocketFlags));
  if (!socket.valid()) return SystemError("accept a connection");
  if (!IsOfThisUser(socket)) return absl::PermissionDeniedError("the caller is another user");
  return SharedMemoryChannel(std::move(socket));
}

std::optional<SharedMemoryChannel> SharedMemoryChannel::Connect(const std::string& address) {
  Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | kSocketFlags, 0));
  if (!UseName(connect, socket, address) || !IsOfThisUser(socket)) return std::nullopt;
  return SharedMemoryChannel(std::move(socket));
}

bool SharedMemoryChannel::Greet(const Greeting& greeting) {
  const std::string text = greeting.method + ' ' + greeting.authorization;
  return send(socket(), text.data(), text.size(), MSG_NOSIGNAL) == std::ssize(text);
}

std::optional<SharedMemoryChannel::Greeting> SharedMemoryChannel::ReceiveGreeting() {
  std::string text(kLongestGreeting, ' ');
  text.resize(std::max<ssize_t>(0, recv(socket(), text.data(), text.size(), 0)));
  const size_t space = text.find(' ');
  if (space == std::string::npos) return std::nullopt;
  return Greeting{text.substr(0, space), text.substr(space + 1)};
}

SharedMemoryChannel::Buffer SharedMemoryChannel::Buffer::Map(const Descriptor& file, size_t size,
                                                             int protection) {
  void* const memory = mmap(nullptr, size, protection, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return {};
  return {std::shared_ptr<void>(memory, [size](void* mapped) { munmap(mapped, size); }), size};
}

Attachment SharedMemoryChannel::NewAttachment(size_t size) {
  return size * sizeof(float) <= outgoing_.size ? outgoing_.Front(size) : Attachment::OnHeap(size);
}

bool SharedMemoryChannel::Send(const RpcMessage& message, const Attachment& attachment) {
  const std::span<const float> values = attachment.values();
  const size_t message_bytes = message.ByteSizeLong();
  SHOAL_CHECK(values.size_bytes() + message_bytes <= kLargestRpcMessage);
  const Notice notice{static_cast<uint32_t>(values.size()), static_cast<uint32_t>(message_bytes)};
  Descriptor file;
  if (notice.bytes() >= outgoing_.size) {
    // Pages that are never written cost nothing, so it has room to spare. None can be empty.
    const size_t size = 2 * notice.bytes() + 1;
    file = NewFile(size);
    if (!file.valid()) return false;
    outgoing_ = Buffer::Map(file, size, PROT_READ | PROT_WRITE);
    if (outgoing_.size == 0) return false;
  }
  if (!values.empty() && values.data() != outgoing_.memory.get())
    std::memcpy(outgoing_.bytes(), values.data(), values.size_bytes());
  message.SerializeWithCachedSizesToArray(outgoing_.bytes() + values.size_bytes());
  return SendNotice(socket(), notice, file);
}

std::optional<Attachment> SharedMemoryChannel::Receive(RpcMessage& message) {
  Notice notice;
  Descriptor file;
  if (!ReceiveNotice(socket(), notice, file)) return std::nullopt;
  if (file.valid()) {
    struct stat facts {};
    if (fstat(file.get(), &facts) != 0) return std::nullopt;
    incoming_ = Buffer::Map(file, facts.st_size, PROT_READ);
  }
  if (notice.bytes() >= incoming_.size || notice.bytes() > kLargestRpcMessage) return std::nullopt;
  Attachment attachment = incoming_.Front(notice.attachment_floats);
  if (!message.ParseFromArray(incoming_.bytes() + attachment.values().size_bytes(),
                              static_cast<int>(notice.message_bytes)))
    return std::nullopt;
  return attachment;
}

void SharedMemoryChannel::Shutdown() { shutdown(socket(), SHUT_RDWR); }

}  // namespace shoal::rpc
