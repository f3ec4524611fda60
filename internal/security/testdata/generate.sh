#!/bin/sh
# Makes the stores in this folder with openssl and Java's keytool. They guard
# nothing: every password is in this script.
set -eu
cd "$(dirname "$0")"
rm -f ./*.pem ./*.p12 ./*.jks
keytool() { command keytool -J-XX:TieredStopAtLevel=1 -noprompt -storepass store-secret "$@"; }
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
touch "$work/index"
cat >"$work/config" <<END
[ca]
default_ca = test
[test]
database = $work/index
new_certs_dir = $work
serial = $work/serial
default_md = sha256
policy = any
copy_extensions = copy
[any]
commonName = supplied
organizationName = optional
END
# certify NAME SUBJECT ISSUER IS_AUTHORITY KEY_KIND
certify() {
	openssl req -new -nodes -subj "$2" -newkey $5 -addext "basicConstraints=CA:$4" -keyout "$1-key.pem" -out "$work/request"
	signer="-cert $3.pem"
	[ "$1" != "$3" ] || signer=-selfsign
	openssl ca -batch -notext -config "$work/config" -rand_serial -preserveDN -startdate 20200101000000Z -enddate 21200101000000Z \
		$signer -keyfile "$3-key.pem" -in "$work/request" -out "$1.pem"
}
ec="ec -pkeyopt ec_paramgen_curve:P-256"
certify other /CN=other other TRUE "$ec"
certify root /CN=root root TRUE "$ec"
certify middle /CN=middle root TRUE "$ec"
certify leaf /O=shop/CN=localhost middle FALSE rsa:2048
cat leaf.pem middle.pem >chain.pem

openssl pkcs8 -topk8 -in leaf-key.pem -passout pass:key-secret -out key-pkcs8-aes.pem
openssl rsa -traditional -in leaf-key.pem -out key-pkcs1.pem
openssl rsa -traditional -des3 -in leaf-key.pem -passout pass:key-secret -out key-pkcs1-des.pem
openssl pkcs12 -export -inkey leaf-key.pem -in chain.pem -name leaf -passout pass:store-secret -out openssl.p12
openssl pkcs12 -export -legacy -inkey leaf-key.pem -in chain.pem -passout pass:store-secret -out openssl-legacy.p12
openssl pkcs12 -export -nokeys -in root.pem -passout pass:store-secret -out openssl-untrusted.p12

# Without -storetype, keytool writes PKCS12 whatever the file is called.
for store in "default.jks" "real.jks -storetype JKS"; do
	keytool -importcert -alias other -file other.pem -keystore trust-$store
	keytool -importcert -alias root -file root.pem -keystore trust-$store
done
import="-importkeystore -srckeystore openssl.p12 -srcstorepass store-secret -srcalias leaf"
keytool $import -destkeystore key-default.jks
keytool $import -destkeystore key-real.jks -deststoretype JKS -destkeypass key-secret
for store in key-default.jks key-real.jks; do
	keytool -importcert -alias caroot -file root.pem -keystore $store
done
rm other*.pem root-key.pem middle*.pem leaf.pem
