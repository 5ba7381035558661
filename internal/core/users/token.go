package users

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/waybill/waybill/internal/core/db"
)

// tokenPrefix starts each user's token, so that other tokens need no look in the database.
const tokenPrefix = "waybill_user_"

// digestOf needs no salt and no slow hash, as a token has 130 random bits.
func digestOf(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// IssueToken gives a user a new token for the API, in place of any earlier one. Only its digest is stored.
func (s *Store) IssueToken(ctx context.Context, name string) (u *User, token string, err error) {
	token = tokenPrefix + rand.Text()
	u, err = s.setTokenDigest(ctx, name, digestOf(token))
	return u, token, err
}

// RevokeToken leaves a user with no token.
func (s *Store) RevokeToken(ctx context.Context, name string) (*User, error) {
	return s.setTokenDigest(ctx, name, "")
}

func (s *Store) setTokenDigest(ctx context.Context, name, digest string) (*User, error) {
	return s.change(ctx, name, func(tx *db.Tx, u *User) error {
		u.tokenDigest = digest
		return tx.Exec(`UPDATE users SET token_digest = $2 WHERE name_key = $1`, u.key, digest)
	})
}

// FindByToken returns the user who has a token, or nil.
func (s *Store) FindByToken(ctx context.Context, token string) (*User, error) {
	if !strings.HasPrefix(token, tokenPrefix) {
		return nil, nil
	}
	return findOne(s.db.Read(ctx), `token_digest = $1 AND token_digest <> ''`, digestOf(token))
}
