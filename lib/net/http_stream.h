#pragma once

#include <boost/asio/ssl.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/ssl.hpp>
#include <optional>
#include <utility>

namespace shoal {

// A server's end of a connection, which is plain until Encrypt() is called. Asio fixes the names of
// what makes it a stream.
// NOLINTBEGIN(readability-identifier-naming)
class HttpStream {
 public:
  using executor_type = boost::beast::tcp_stream::executor_type;

  explicit HttpStream(boost::asio::ip::tcp::socket socket) : tcp_(std::move(socket)) {}

  boost::beast::tcp_stream& tcp() { return tcp_; }
  bool is_encrypted() const { return tls_.has_value(); }

  // `read` is what has come of the client's greeting. `done` is told how much of it was used.
  template <typename Buffers, typename Done>
  void Encrypt(boost::asio::ssl::context& context, const Buffers& read, Done&& done) {
    tls_.emplace(tcp_, context)
        .async_handshake(boost::asio::ssl::stream_base::server, read, std::forward<Done>(done));
  }

  executor_type get_executor() { return tcp_.get_executor(); }

  template <typename Buffers, typename Done>
  void async_read_some(const Buffers& buffers, Done&& done) {
    tls_ ? tls_->async_read_some(buffers, std::forward<Done>(done))
         : tcp_.async_read_some(buffers, std::forward<Done>(done));
  }

  template <typename Buffers, typename Done>
  void async_write_some(const Buffers& buffers, Done&& done) {
    tls_ ? tls_->async_write_some(buffers, std::forward<Done>(done))
         : tcp_.async_write_some(buffers, std::forward<Done>(done));
  }

 private:
  boost::beast::tcp_stream tcp_;
  std::optional<boost::beast::ssl_stream<boost::beast::tcp_stream&>> tls_;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace shoal
