#!/bin/sh
# Fills ROOT with all that the image holds: the binary, its libraries, and their licences.
# usage: image-root.sh BINARY ROOT
set -eu
binary=$1
root=$2

# Of the wheel whose Python package is in the folder $2.
copy_notices() {
  mkdir -p "$root/usr/share/doc/$1"
  find "$2"-*.dist-info -name 'LICENSE*' -o -name 'NOTICE*' | xargs cp -t "$root/usr/share/doc/$1"
}

install -D -s "$binary" "$root/usr/local/bin/shoal"
install -D -m 644 -t "$root/usr/share/doc/shoal" "$(dirname "$0")/../LICENSE" "${binary%/*}/copyright"
for library in $(ldd "$binary" | grep -o '/[^ ]*'); do
  install -D "$library" "$root$library"
  case $library in
    */pyarrow/*) copy_notices arrow "${library%/*}" ;;
    */confluent_kafka.libs/*) copy_notices librdkafka "${library%.libs/*}" ;;
    *)
      package=$(dpkg-query -S "*/${library##*/}" | head -n 1 | cut -d: -f1)
      install -D -m 644 "/usr/share/doc/$package/copyright" "$root/usr/share/doc/$package/copyright" ;;
  esac
done
# iconv loads each encoding's converter when it is asked for, so ldd lists none of them.
cp -r --parents "$(dpkg-query -L libc6 | grep '/gconv$')" "$root"
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"

install -d -m 1777 "$root/tmp"
install -d "$root/etc"
echo 'shoal:x:65532:65532::/tmp:/usr/local/bin/shoal' >"$root/etc/passwd"
echo 'shoal:x:65532:' >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
