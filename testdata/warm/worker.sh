#!/bin/sh
# A warm worker that answers with the data it got: jobfan run --warm -- sh worker.sh ::: a b
# A request is {"id":1,"data":…,"parameters":{…}}, in that order. To look inside the data, use jq.
echo '{"ready":true}' >&4
while IFS= read -r request <&3; do
	id=${request%%,*}
	data=${request#*,\"data\":}
	printf '{"id":%s,"result":%s}\n' "${id#*:}" "${data%,\"parameters\":*}" >&4
done
