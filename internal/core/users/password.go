package users

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/text/unicode/norm"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/usererr"
)

const (
	// MinPassword is the fewest characters that a password may have.
	MinPassword = 12
	// maxPasswordBytes is as much as bcrypt reads.
	maxPasswordBytes = 72
)

// NewPassword returns a password of 100 random bits, in groups that are easy to read out.
func NewPassword() string {
	text := strings.ToLower(rand.Text())
	return text[:5] + "-" + text[5:10] + "-" + text[10:15] + "-" + text[15:20]
}

// tidyPassword drops the spaces that come along when a password is pasted, and gives each accented letter one spelling.
func tidyPassword(typed string) string { return norm.NFC.String(strings.TrimSpace(typed)) }

// checkNewPassword refuses a password that a user may not choose.
func checkNewPassword(name, password string) error {
	switch {
	case utf8.RuneCountInString(password) < MinPassword:
		return usererr.New(usererr.ErrInvalid, "a password needs at least %d characters; a few unrelated words make a good one", MinPassword)
	case len(password) > maxPasswordBytes:
		return usererr.New(usererr.ErrInvalid, "that password is too long; the limit is %d plain letters, or fewer of other kinds", maxPasswordBytes)
	case strings.EqualFold(password, tidyName(name)):
		return usererr.New(usererr.ErrInvalid, "a password cannot be the person's name; choose another")
	}
	return nil
}

func hashPassword(name, typed string) (string, error) {
	password := tidyPassword(typed)
	if err := checkNewPassword(name, password); err != nil {
		return "", err
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	if err != nil {
		return "", fmt.Errorf("hash the password: %w", err)
	}
	return string(hash), nil
}

// hashForNobody is checked for an unknown name, so that the time of a refusal does not tell who has an account.
var hashForNobody = sync.OnceValues(func() (string, error) { return hashPassword("", NewPassword()) })

// CheckPassword returns the user who has a name and a password, or nil if there is none.
func (s *Store) CheckPassword(ctx context.Context, name, typed string) (*User, error) {
	password := tidyPassword(typed)
	if keyOf(name) == "" || len(password) > maxPasswordBytes {
		return nil, nil
	}
	u, err := s.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	hash, err := hashForNobody()
	if err != nil {
		return nil, err
	}
	if u != nil {
		hash = u.passwordHash
	}
	if err := s.hashing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.hashing.Release(1)
	isRight := bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil
	if !isRight {
		return nil, nil
	}
	return u, nil
}

// SetPassword replaces a user's password, and ends all their sessions.
func (s *Store) SetPassword(ctx context.Context, name, password string) (*User, error) {
	hash, err := hashPassword(name, password)
	if err != nil {
		return nil, err
	}
	return s.change(ctx, name, func(tx *db.Tx, u *User) error { return replaceHash(tx, u, hash, []byte{}) })
}

// ChangePassword replaces the password of a user whom CheckPassword returned, and ends their sessions but for one.
func (s *Store) ChangePassword(ctx context.Context, checked *User, password string, keptSession []byte) error {
	hash, err := hashPassword(checked.Name, password)
	if err != nil {
		return err
	}
	return s.writeIfStillRight(ctx, checked, func(tx *db.Tx) error { return replaceHash(tx, checked, hash, keptSession) })
}

func replaceHash(tx *db.Tx, u *User, hash string, keptSession []byte) error {
	if err := tx.Exec(`DELETE FROM sessions WHERE user_key = $1 AND digest <> $2`, u.key, keptSession); err != nil {
		return err
	}
	return tx.Exec(`UPDATE users SET password_hash = $2 WHERE name_key = $1`, u.key, hash)
}

// writeIfStillRight runs a transaction for a user whom CheckPassword returned. A check takes time, and
// someone who was removed or given a new password during it must gain nothing from the old one.
func (s *Store) writeIfStillRight(ctx context.Context, checked *User, alter func(*db.Tx) error) error {
	return s.write(ctx, checked.Name, func(tx *db.Tx, u *User) error {
		if u == nil || u.passwordHash != checked.passwordHash {
			return usererr.New(usererr.ErrConflict, "your password has just been changed; use the new one")
		}
		return alter(tx)
	})
}
