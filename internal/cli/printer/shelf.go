package printer

import (
	"encoding/binary"
	"os"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/internal/record"
)

// A shelf holds pages, each after its length: the latest in memory, and the
// others in a file that has no name.
type shelf struct {
	dir    string
	file   *os.File
	stored int64 // bytes in the file
	recent []byte
	count  int
}

const (
	shelfMemory = 256 << 10
	lengthSize  = 4
)

func (s *shelf) put(p page) (spot, error) {
	data, err := json.Marshal(p)
	if err == nil && len(s.recent) > shelfMemory {
		err = record.Persist(s.dir, s.spill)
	}
	if err != nil {
		return notYet, &record.WriteError{Dir: s.dir, Err: err}
	}
	at := s.stored + int64(len(s.recent))
	s.recent = append(binary.BigEndian.AppendUint32(s.recent, uint32(len(data))), data...)
	s.count++
	return spot(at + 1), nil
}

func (s *shelf) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, ".order-"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	if _, err := s.file.WriteAt(s.recent, s.stored); err != nil {
		return err
	}
	s.stored, s.recent = s.stored+int64(len(s.recent)), s.recent[:0]
	return nil
}

func (s *shelf) take(at spot) (p page, err error) {
	length, err := s.read(int64(at-1), lengthSize)
	if err != nil {
		return p, err
	}
	data, err := s.read(int64(at-1)+lengthSize, int(binary.BigEndian.Uint32(length)))
	if err != nil {
		return p, err
	}
	if s.count--; s.count == 0 {
		s.stored, s.recent = 0, s.recent[:0]
	}
	err = json.Unmarshal(data, &p)
	return p, err
}

func (s *shelf) read(offset int64, size int) ([]byte, error) {
	if offset >= s.stored {
		return s.recent[offset-s.stored:][:size], nil
	}
	data := make([]byte, size)
	return data, record.Persist(s.dir, func() error {
		_, err := s.file.ReadAt(data, offset)
		return err
	})
}

func (s *shelf) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
