package slurmcmd

import (
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/resource"
)

// shownAs returns the line that sacctmgr prints in a format, for settings such as "Name=a MaxTRES=mem=1G".
func shownAs(format, text string) string {
	columns, given := strings.Split(format, ","), settings(strings.Fields(text))
	for i, column := range columns {
		columns[i] = given[column]
	}
	return strings.Join(columns, "|") + "\n"
}

func TestLimitsOnOneJobOverrideEachOtherAsInSlurm(t *testing.T) {
	s := site{
		config:       map[string]string{"ClusterName": "c", "AccountingStorageEnforce": "associations,limits"},
		partitions:   "PartitionName=a Default=YES QoS=N/A\nPartitionName=b QoS=part",
		associations: shownAs(associationFormat, "Cluster=c DefaultAccount=x Account=x MaxTRES=mem=1G MaxWall=01:00:00"),
		qos: shownAs(qosFormat, "Name=big MaxTRES=mem=8G MaxTRESPU=cpu=4,gres/gpu=2") + shownAs(qosFormat, "Name=part MaxTRES=mem=2G") +
			shownAs(qosFormat, "Name=over MaxTRES=mem=4G Flags=OverPartQOS") + shownAs(qosFormat, "Name=thin MaxTRESPerNode=mem=100M"),
	}
	for text, want := range map[string]string{
		"mem=1G,time=60":               "",
		"mem=2G":                       "only 1G (MaxTRES of the account x)",
		"mem=600M,nodes=2":             "need 1200M of memory",
		"time=61":                      "(MaxWall of the account x)",
		"qos=big,mem=8G":               "",
		"qos=big,cpus-per-task=5":      "only 4 CPUs (MaxTRESPU of the QOS big)",
		"qos=big,gpus=3":               "only 2 GPUs",
		"qos=thin,mem=101M":            "(MaxTRESPerNode of the QOS thin)",
		"qos=big,partition=b,mem=3G":   "only 2G (MaxTRES of the QOS part)",
		"qos=over,partition=b,mem=3G":  "",
		"qos=big,partition=a,b,mem=3G": "",
	} {
		job, err := resource.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if err := s.limits(job).Grant(job); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	s.config["AccountingStorageEnforce"] = "associations"
	if got := s.limits(nil).Caps; got != (Caps{}) {
		t.Errorf("limits that are not enforced gave %+v", got)
	}
}
